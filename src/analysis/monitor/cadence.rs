//! When to check, judge and probe. Every time is passed in, and counts from the monitor's start.

use std::time::Duration;

/// New steps are judged at most this often.
pub(super) const JUDGING_GAP: Duration = Duration::from_secs(5);
/// From the start of one run of the probe to the start of the next.
const LEAST_PROBE_GAP: Duration = Duration::from_secs(5);
const MOST_PROBE_GAP: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Look {
    /// Scheduled, and recorded.
    Check,
    /// At new steps, for alerts only.
    Glance,
}

pub(super) struct Looks {
    interval: Duration,
    next_check: Duration,
    next_glance: Duration,
    has_news: bool,
}

impl Looks {
    pub fn every(interval: Duration) -> Self {
        Self { interval, next_check: Duration::ZERO, next_glance: Duration::ZERO, has_news: false }
    }

    pub fn news(&mut self) {
        self.has_news = true;
    }

    pub fn due_at(&self) -> Duration {
        if self.has_news { self.next_check.min(self.next_glance) } else { self.next_check }
    }

    pub fn take(&mut self, now: Duration) -> Option<Look> {
        if now < self.due_at() {
            return None;
        }
        (self.has_news, self.next_glance) = (false, now + JUDGING_GAP);
        if now < self.next_check {
            return Some(Look::Glance);
        }
        // Checks that were missed are not made up for.
        self.next_check =
            Some(self.next_check + self.interval).filter(|&next| next > now).unwrap_or(now + self.interval);
        Some(Look::Check)
    }
}

#[derive(Default)]
pub(super) struct Probes {
    last_began: Option<Duration>,
    is_running: bool,
    /// A prompt has come since the last run began.
    is_wanted: bool,
}

impl Probes {
    pub fn prompt(&mut self) {
        self.is_wanted = true;
    }

    pub fn ended(&mut self) {
        self.is_running = false;
    }

    /// `None` while one runs.
    pub fn due_at(&self) -> Option<Duration> {
        let gap = if self.is_wanted { LEAST_PROBE_GAP } else { MOST_PROBE_GAP };
        (!self.is_running).then(|| self.last_began.map_or(Duration::ZERO, |began| began + gap))
    }

    /// Whether a run begins now.
    pub fn take(&mut self, now: Duration) -> bool {
        let is_due = self.due_at().is_some_and(|due| due <= now);
        if is_due {
            *self = Self { last_began: Some(now), is_running: true, is_wanted: false };
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which runs begin, if each takes so long.
    fn runs(takes: u64, prompts: &[u64], until: u64) -> Vec<u64> {
        let (mut probes, mut began) = (Probes::default(), Vec::new());
        for second in 0..=until {
            if began.last().is_some_and(|began| began + takes == second) {
                probes.ended();
            }
            if prompts.contains(&second) {
                probes.prompt();
            }
            if probes.take(Duration::from_secs(second)) {
                began.push(second);
            }
        }
        began
    }

    #[test]
    fn the_probe_runs_at_the_start_and_then_counts_from_when_each_run_began() {
        assert_eq!(runs(9, &[], 45), [0, 15, 30, 45]);
    }

    #[test]
    fn a_prompt_runs_the_probe_as_soon_as_five_seconds_allow() {
        assert_eq!(runs(1, &[7], 30), [0, 7, 22]);
        assert_eq!(runs(1, &[2, 3, 4], 25), [0, 5, 20]);
    }

    #[test]
    fn a_prompt_during_a_run_defers_the_next() {
        assert_eq!(runs(8, &[1], 25), [0, 8, 23]);
        assert_eq!(runs(3, &[1], 25), [0, 5, 20]);
    }

    #[test]
    fn news_is_judged_at_most_every_five_seconds_and_moves_no_check() {
        let (mut looks, mut taken) = (Looks::every(Duration::from_secs(30)), Vec::new());
        for second in (0..=60).chain([200, 201, 230]) {
            if [1, 2, 6, 20].contains(&second) {
                looks.news();
            }
            taken.extend(looks.take(Duration::from_secs(second)).map(|look| (second, look)));
        }
        let (check, glance) = (Look::Check, Look::Glance);
        assert_eq!(
            taken,
            [(0, check), (5, glance), (10, glance), (20, glance), (30, check), (60, check), (200, check), (230, check)]
        );
    }
}
