//! What the live loop does next, and when. Nothing here reads a clock, so its tests never sleep.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::store::IDLE_TIMEOUT;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);

/// Work that has yielded nothing for this long is taken to hang.
const STALL: Duration = Duration::from_secs(120);

/// A step that finds nothing returns far sooner, so any more than this was a pause of the process.
const LONGEST_EMPTY_STEP: Duration = Duration::from_secs(1);

/// Both clocks: transcripts are dated by one, and the other cannot be set back.
#[derive(Clone, Copy)]
pub(super) struct Now {
    pub steady: Instant,
    pub wall: Timestamp,
}

impl Now {
    pub fn read() -> Self {
        Self { steady: Instant::now(), wall: Timestamp::now() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Job {
    /// Compare every root with the archive.
    Scan,
    /// Compare only the files of recent sessions with it.
    Glance,
    /// Store some of what is waiting.
    Step,
    /// Finish the turns that had gone quiet by this time.
    Chores { as_of: Timestamp },
}

impl Job {
    /// The others only look, and queue what they find.
    pub fn stores(self) -> bool {
        matches!(self, Self::Step | Self::Chores { .. })
    }
}

pub(super) struct Schedule {
    scan_due: bool,
    /// When the last scan or glance began, until the chores that follow it are done.
    looked_at: Option<Timestamp>,
    /// When to glance, because a turn may have gone quiet by then.
    next_glance: Option<Timestamp>,
    not_before: Option<Instant>,
    retry: Duration,
    fruitless: Duration,
}

impl Schedule {
    pub fn new() -> Self {
        Self {
            scan_due: true,
            looked_at: None,
            next_glance: None,
            not_before: None,
            retry: FIRST_RETRY,
            fruitless: Duration::ZERO,
        }
    }

    /// The next job and how long until it is due, or `None` if only an event can bring one.
    pub fn next(&self, has_backlog: bool, now: Now) -> Option<(Job, Duration)> {
        let (job, wait) = if self.scan_due {
            (Job::Scan, Duration::ZERO)
        } else if has_backlog {
            (Job::Step, Duration::ZERO)
        } else if let Some(looked_at) = self.looked_at {
            // The machine may have slept since. A file is known to be quiet only up to the last look.
            (Job::Chores { as_of: looked_at.min(now.wall) }, Duration::ZERO)
        } else {
            (Job::Glance, now.wall.duration_until(self.next_glance?).try_into().unwrap_or_default())
        };
        let back_off = self.not_before.map(|at| at.saturating_duration_since(now.steady));
        Some((job, wait.max(back_off.unwrap_or_default())))
    }

    pub fn ask_for_scan(&mut self) {
        self.scan_due = true;
    }

    pub fn succeeded(&mut self, job: Job, began: Now) {
        (self.not_before, self.retry) = (None, FIRST_RETRY);
        match job {
            Job::Scan | Job::Glance => {
                (self.scan_due, self.looked_at, self.next_glance) = (false, Some(began.wall), None)
            }
            Job::Step => {}
            Job::Chores { .. } => self.looked_at = None,
        }
    }

    pub fn failed(&mut self, now: Now) {
        self.not_before = Some(now.steady + self.retry);
        self.retry = LAST_RETRY.min(self.retry * 2);
        self.fruitless = Duration::ZERO;
    }

    pub fn is_failing(&self) -> bool {
        self.not_before.is_some()
    }

    /// What was read now leaves chores for when it has gone quiet.
    pub fn read_something(&mut self, now: Now) {
        self.next_glance.get_or_insert(now.wall + IDLE_TIMEOUT);
    }

    pub fn expect_quiet_turn(&mut self, at: Option<Timestamp>) {
        self.next_glance = self.next_glance.into_iter().chain(at).min();
    }

    pub fn stepped(&mut self, took: Duration, got_further: bool) {
        self.fruitless = match got_further {
            true => Duration::ZERO,
            false => self.fruitless + took.min(LONGEST_EMPTY_STEP),
        };
    }

    /// Whether work is waiting and none gets done, as when a read never returns.
    pub fn is_stalled(&self) -> bool {
        self.fruitless >= STALL
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NIGHT: Duration = Duration::from_secs(8 * 3600);
    const AT_ONCE: Duration = Duration::ZERO;

    /// The steady clock stands still while the machine sleeps.
    fn after_sleep(now: Now) -> Now {
        Now { wall: now.wall + NIGHT, ..now }
    }

    fn settled(now: Now) -> Schedule {
        let mut schedule = Schedule::new();
        while let Some((job, _)) = schedule.next(false, now) {
            schedule.succeeded(job, now);
        }
        schedule
    }

    #[test]
    fn a_turn_that_fell_due_during_a_sleep_waits_for_a_glance_and_its_backlog() {
        let evening = Now::read();
        let mut schedule = settled(evening);
        schedule.expect_quiet_turn(Some(evening.wall + IDLE_TIMEOUT));
        assert_eq!(schedule.next(false, evening), Some((Job::Glance, IDLE_TIMEOUT.unsigned_abs())));

        let morning = after_sleep(evening);
        assert_eq!(schedule.next(false, morning), Some((Job::Glance, AT_ONCE)));
        schedule.succeeded(Job::Glance, morning);
        assert_eq!(schedule.next(true, morning), Some((Job::Step, AT_ONCE)));
        let chores = Job::Chores { as_of: morning.wall };
        assert_eq!(schedule.next(false, morning), Some((chores, AT_ONCE)));
        schedule.succeeded(chores, morning);
        assert_eq!(schedule.next(false, morning), None, "missed rounds are not made up for");
    }

    #[test]
    fn a_sleep_between_a_scan_and_its_chores_does_not_count_as_quiet() {
        let evening = Now::read();
        let mut schedule = Schedule::new();
        schedule.succeeded(Job::Scan, evening);
        let chores = Job::Chores { as_of: evening.wall };
        assert_eq!(schedule.next(false, after_sleep(evening)), Some((chores, AT_ONCE)));
    }

    #[test]
    fn retries_slow_down_to_five_seconds_and_a_success_ends_them() {
        let (now, mut schedule) = (Now::read(), Schedule::new());
        let waits = [(); 8].map(|()| {
            schedule.failed(now);
            schedule.next(true, now).unwrap().1.as_millis()
        });
        assert_eq!(waits, [100, 200, 400, 800, 1600, 3200, 5000, 5000]);
        schedule.succeeded(Job::Scan, now);
        assert_eq!(schedule.next(true, now), Some((Job::Step, AT_ONCE)));
    }

    #[test]
    fn two_minutes_of_empty_steps_are_a_stall_and_a_pause_is_not() {
        let mut schedule = Schedule::new();
        schedule.stepped(NIGHT, false);
        assert!(!schedule.is_stalled());
        (0..2400).for_each(|_| schedule.stepped(Duration::from_millis(50), false));
        assert!(schedule.is_stalled());
        schedule.stepped(Duration::from_millis(50), true);
        assert!(!schedule.is_stalled());
    }
}
