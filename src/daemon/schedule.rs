//! Decides what the live loop does next, and when. The time is passed in, so the tests never sleep.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::store::IDLE_TIMEOUT;
use crate::sys::retry::Backoff;

const RETRY: Backoff = Backoff { next: Duration::from_millis(100), longest: Duration::from_secs(5) };

/// Work that makes no progress for this long counts as stalled.
const STALL_TIMEOUT: Duration = Duration::from_secs(120);

/// The most that one empty step adds to the stall time. A longer step means that the process was suspended.
const LONGEST_EMPTY_STEP: Duration = Duration::from_secs(1);

/// The time on both clocks. Transcripts use the wall clock, and retries use the monotonic one.
#[derive(Clone, Copy)]
pub(super) struct Now {
    pub monotonic: Instant,
    pub wall: Timestamp,
}

impl Now {
    pub fn read() -> Self {
        Self { monotonic: Instant::now(), wall: Timestamp::now() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Job {
    /// Compare every root with the archive.
    Scan,
    /// Compare only the files of recent sessions with the archive.
    Recheck,
    /// Store part of the backlog.
    Step,
    /// End the turns that were idle by this time, and compact the archive.
    Maintenance { as_of: Timestamp },
    /// Do a little of the work that makes the archive compact.
    Repack,
}

impl Job {
    /// Whether the job stores data. The other jobs only check files and queue the changes.
    pub fn stores(self) -> bool {
        matches!(self, Self::Step | Self::Maintenance { .. } | Self::Repack)
    }
}

pub(super) struct Schedule {
    scan_due: bool,
    /// When the last scan or recheck began. Cleared once the maintenance that follows it is done.
    checked_at: Option<Timestamp>,
    /// When to recheck recent files, because a turn may be idle by then.
    next_recheck: Option<Timestamp>,
    pub has_repacking: bool,
    not_before: Option<Instant>,
    retry: Backoff,
    time_without_progress: Duration,
}

impl Schedule {
    pub fn new() -> Self {
        Self {
            scan_due: true,
            checked_at: None,
            next_recheck: None,
            has_repacking: false,
            not_before: None,
            retry: RETRY,
            time_without_progress: Duration::ZERO,
        }
    }

    /// The next job and how long until it is due, or `None` if there is nothing to do until an event arrives.
    pub fn next(&self, has_backlog: bool, now: Now) -> Option<(Job, Duration)> {
        let (job, wait) = if self.scan_due {
            (Job::Scan, Duration::ZERO)
        } else if has_backlog {
            (Job::Step, Duration::ZERO)
        } else if let Some(checked_at) = self.checked_at {
            // The machine may have slept since. A file is known to be idle only up to the last check.
            (Job::Maintenance { as_of: checked_at.min(now.wall) }, Duration::ZERO)
        } else if self.has_repacking && self.next_recheck.is_none_or(|due| due > now.wall) {
            (Job::Repack, Duration::ZERO)
        } else {
            (Job::Recheck, now.wall.duration_until(self.next_recheck?).try_into().unwrap_or_default())
        };
        let back_off = self.not_before.map(|at| at.saturating_duration_since(now.monotonic));
        Some((job, wait.max(back_off.unwrap_or_default())))
    }

    pub fn request_scan(&mut self) {
        self.scan_due = true;
    }

    pub fn succeeded(&mut self, job: Job, began: Now) {
        (self.not_before, self.retry) = (None, RETRY);
        match job {
            Job::Scan | Job::Recheck => {
                (self.scan_due, self.checked_at, self.next_recheck) = (false, Some(began.wall), None)
            }
            Job::Step | Job::Repack => {}
            Job::Maintenance { .. } => self.checked_at = None,
        }
    }

    pub fn failed(&mut self, now: Now) {
        self.not_before = Some(now.monotonic + self.retry.next_pause());
        self.time_without_progress = Duration::ZERO;
    }

    pub fn is_failing(&self) -> bool {
        self.not_before.is_some()
    }

    /// Schedules a recheck, and so maintenance, for when the file just read becomes idle.
    pub fn record_read(&mut self, now: Now) {
        self.next_recheck.get_or_insert(now.wall + IDLE_TIMEOUT);
    }

    pub fn recheck_by(&mut self, at: Option<Timestamp>) {
        self.next_recheck = self.next_recheck.into_iter().chain(at).min();
    }

    pub fn record_step(&mut self, took: Duration, made_progress: bool) {
        self.time_without_progress = match made_progress {
            true => Duration::ZERO,
            false => self.time_without_progress + took.min(LONGEST_EMPTY_STEP),
        };
    }

    /// Whether waiting work makes no progress, for example because a read never returns.
    pub fn is_stalled(&self) -> bool {
        self.time_without_progress >= STALL_TIMEOUT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NIGHT: Duration = Duration::from_secs(8 * 3600);
    const AT_ONCE: Duration = Duration::ZERO;

    /// The monotonic clock stops while the machine sleeps.
    fn after_sleep(now: Now) -> Now {
        Now { wall: now.wall + NIGHT, ..now }
    }

    fn idle_schedule(now: Now) -> Schedule {
        let mut schedule = Schedule::new();
        while let Some((job, _)) = schedule.next(false, now) {
            schedule.succeeded(job, now);
        }
        schedule
    }

    #[test]
    fn a_turn_that_fell_due_during_a_sleep_waits_for_a_recheck_and_its_backlog() {
        let evening = Now::read();
        let mut schedule = idle_schedule(evening);
        schedule.recheck_by(Some(evening.wall + IDLE_TIMEOUT));
        assert_eq!(schedule.next(false, evening), Some((Job::Recheck, IDLE_TIMEOUT.unsigned_abs())));

        let morning = after_sleep(evening);
        assert_eq!(schedule.next(false, morning), Some((Job::Recheck, AT_ONCE)));
        schedule.succeeded(Job::Recheck, morning);
        assert_eq!(schedule.next(true, morning), Some((Job::Step, AT_ONCE)));
        let maintenance = Job::Maintenance { as_of: morning.wall };
        assert_eq!(schedule.next(false, morning), Some((maintenance, AT_ONCE)));
        schedule.succeeded(maintenance, morning);
        assert_eq!(schedule.next(false, morning), None, "missed rounds are skipped");
    }

    #[test]
    fn a_sleep_between_a_scan_and_its_maintenance_does_not_count_as_idle_time() {
        let evening = Now::read();
        let mut schedule = Schedule::new();
        schedule.succeeded(Job::Scan, evening);
        let maintenance = Job::Maintenance { as_of: evening.wall };
        assert_eq!(schedule.next(false, after_sleep(evening)), Some((maintenance, AT_ONCE)));
    }

    #[test]
    fn repacking_gives_way_to_a_backlog_and_to_a_recheck_that_is_due() {
        let now = Now::read();
        let mut schedule = idle_schedule(now);
        schedule.has_repacking = true;
        schedule.recheck_by(Some(now.wall + IDLE_TIMEOUT));
        assert_eq!(schedule.next(false, now), Some((Job::Repack, AT_ONCE)));
        assert_eq!(schedule.next(true, now), Some((Job::Step, AT_ONCE)));
        assert_eq!(schedule.next(false, after_sleep(now)), Some((Job::Recheck, AT_ONCE)));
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
        schedule.record_step(NIGHT, false);
        assert!(!schedule.is_stalled());
        (0..2400).for_each(|_| schedule.record_step(Duration::from_millis(50), false));
        assert!(schedule.is_stalled());
        schedule.record_step(Duration::from_millis(50), true);
        assert!(!schedule.is_stalled());
    }
}
