//! Schedules checks and probe runs. Callers pass in the time, measured from the monitor's start.

use std::time::Duration;

/// New steps are evaluated at most this often.
pub(super) const MIN_EVALUATION_GAP: Duration = Duration::from_secs(5);
/// The least and the most time between the starts of two probe runs.
const MIN_PROBE_GAP: Duration = Duration::from_secs(5);
const MAX_PROBE_GAP: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Evaluation {
    /// Runs at a fixed interval, and is recorded in the timeline.
    Check,
    /// Runs after a commit, and only raises alerts.
    AlertsOnly,
}

pub(super) struct EvaluationSchedule {
    interval: Duration,
    next_check: Duration,
    next_alerts_only: Duration,
    has_changes: bool,
}

impl EvaluationSchedule {
    pub fn every(interval: Duration) -> Self {
        Self { interval, next_check: Duration::ZERO, next_alerts_only: Duration::ZERO, has_changes: false }
    }

    pub fn on_commit(&mut self) {
        self.has_changes = true;
    }

    pub fn due_at(&self) -> Duration {
        if self.has_changes { self.next_check.min(self.next_alerts_only) } else { self.next_check }
    }

    pub fn start_if_due(&mut self, now: Duration) -> Option<Evaluation> {
        if now < self.due_at() {
            return None;
        }
        (self.has_changes, self.next_alerts_only) = (false, now + MIN_EVALUATION_GAP);
        if now < self.next_check {
            return Some(Evaluation::AlertsOnly);
        }
        // Missed checks are skipped.
        self.next_check =
            Some(self.next_check + self.interval).filter(|&next| next > now).unwrap_or(now + self.interval);
        Some(Evaluation::Check)
    }
}

#[derive(Default)]
pub(super) struct ProbeSchedule {
    last_start: Option<Duration>,
    is_running: bool,
    /// A prompt has arrived since the last run began.
    has_new_prompt: bool,
}

impl ProbeSchedule {
    pub fn on_prompt(&mut self) {
        self.has_new_prompt = true;
    }

    pub fn on_finish(&mut self) {
        self.is_running = false;
    }

    /// `None` while the probe is running.
    pub fn due_at(&self) -> Option<Duration> {
        let gap = if self.has_new_prompt { MIN_PROBE_GAP } else { MAX_PROBE_GAP };
        (!self.is_running).then(|| self.last_start.map_or(Duration::ZERO, |began| began + gap))
    }

    /// Returns true, and marks the probe as running, if a run is due.
    pub fn start_if_due(&mut self, now: Duration) -> bool {
        let is_due = self.due_at().is_some_and(|due| due <= now);
        if is_due {
            *self = Self { last_start: Some(now), is_running: true, has_new_prompt: false };
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which runs begin, if each run lasts `takes` seconds.
    fn runs(takes: u64, prompts: &[u64], until: u64) -> Vec<u64> {
        let (mut probes, mut began) = (ProbeSchedule::default(), Vec::new());
        for second in 0..=until {
            if began.last().is_some_and(|began| began + takes == second) {
                probes.on_finish();
            }
            if prompts.contains(&second) {
                probes.on_prompt();
            }
            if probes.start_if_due(Duration::from_secs(second)) {
                began.push(second);
            }
        }
        began
    }

    #[test]
    fn the_probe_runs_at_once_and_then_at_intervals_from_each_start() {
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
    fn commits_are_evaluated_at_most_every_five_seconds_and_do_not_move_checks() {
        let (mut schedule, mut taken) = (EvaluationSchedule::every(Duration::from_secs(30)), Vec::new());
        for second in (0..=60).chain([200, 201, 230]) {
            if [1, 2, 6, 20].contains(&second) {
                schedule.on_commit();
            }
            taken.extend(schedule.start_if_due(Duration::from_secs(second)).map(|evaluation| (second, evaluation)));
        }
        let (check, alerts_only) = (Evaluation::Check, Evaluation::AlertsOnly);
        assert_eq!(
            taken,
            [
                (0, check),
                (5, alerts_only),
                (10, alerts_only),
                (20, alerts_only),
                (30, check),
                (60, check),
                (200, check),
                (230, check)
            ]
        );
    }
}
