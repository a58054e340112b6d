//! Decides when to check the disk. Only [`Now::read`] reads a clock, so the tests never sleep.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

const SECOND: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(300);
/// A pause this long is treated as a system sleep, after which watches may be dead.
const CLOCK_GAP: Duration = Duration::from_secs(30);
const ACTIVE_FOR: Duration = Duration::from_secs(180);
/// The most files to check each second, for example after a tree is copied in. The rest wait for the next poll.
const MAX_ACTIVE: usize = 512;

/// The time on both clocks. The monotonic clock alone stops while the machine sleeps.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub monotonic: Instant,
    pub wall: SystemTime,
}

impl Now {
    pub fn read() -> Self {
        Self { monotonic: Instant::now(), wall: SystemTime::now() }
    }

    pub fn unix_seconds(self) -> i64 {
        self.wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed()
    }

    #[cfg(test)]
    pub fn after(self, seconds: f64) -> Self {
        let time = Duration::from_secs_f64(seconds);
        Self { monotonic: self.monotonic + time, wall: self.wall + time }
    }
}

/// A periodic check of the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Round {
    /// Checks the roots, the links and the folders that have no watch.
    Poll,
    /// Does a poll and also checks the watched folders.
    Sweep,
    /// Lists everything and sets each watch again.
    Renewal,
}

/// Decides which round is due. A sweep replaces a poll, so it adds no wake-up.
pub struct Schedule {
    interval: Duration,
    last_round: Now,
    last_sweep: Instant,
}

impl Schedule {
    pub fn new(interval: Duration, now: Now) -> Self {
        Self { interval, last_round: now, last_sweep: now.monotonic }
    }

    pub fn deadline(&self) -> Instant {
        self.last_round.monotonic + self.interval
    }

    /// The round that is due, if any. Missed rounds are skipped.
    pub fn take_due(&mut self, now: Now) -> Option<Round> {
        let monotonic = now.monotonic.duration_since(self.last_round.monotonic);
        let wall = now.wall.duration_since(self.last_round.wall).unwrap_or_default();
        let round = if monotonic > self.interval + CLOCK_GAP || wall > monotonic + CLOCK_GAP {
            Round::Renewal
        } else if monotonic < self.interval {
            return None;
        } else if now.monotonic >= self.last_sweep + SWEEP_INTERVAL {
            Round::Sweep
        } else {
            Round::Poll
        };
        self.last_round = now;
        if round != Round::Poll {
            self.last_sweep = now.monotonic;
        }
        Some(round)
    }
}

/// Paths that had an event and have not been checked since.
///
/// The debouncer reports quiet paths, but it delays a busy path indefinitely and drops some events when
/// it merges renames and removals. This record is complete, and limits how long a path waits.
pub struct Pending {
    window: Duration,
    /// How long a path must have been quiet to join a batch that is already due.
    quiet_to_join: Duration,
    paths: HashMap<PathBuf, EventTimes>,
    overflowed: Option<Instant>,
}

struct EventTimes {
    first: Instant,
    last: Instant,
}

impl Pending {
    pub fn new(window: Duration, quiet_to_join: Duration) -> Self {
        Self { window, quiet_to_join, paths: HashMap::new(), overflowed: None }
    }

    pub fn window(&self) -> Duration {
        self.window
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.paths.contains_key(path)
    }

    /// Records an event, and returns whether the deadline moved earlier.
    pub fn record(&mut self, path: &Path, now: Instant) -> bool {
        let was_empty = self.paths.is_empty();
        match self.paths.get_mut(path) {
            Some(times) => times.last = now,
            None => drop(self.paths.insert(path.to_owned(), EventTimes { first: now, last: now })),
        }
        was_empty
    }

    /// Records that events were lost, and returns whether the deadline moved earlier.
    pub fn record_overflow(&mut self, now: Instant) -> bool {
        let is_first = self.overflowed.is_none();
        self.overflowed.get_or_insert(now);
        is_first
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.overdue_at().into_iter().chain(self.overflowed.map(|at| at + self.window)).min()
    }

    fn overdue_at(&self) -> Option<Instant> {
        self.paths.values().map(|times| times.first).min().map(|oldest| oldest + SECOND.max(2 * self.window))
    }

    /// Takes the next batch: the given quiet paths that are still pending, overdue paths, and any that can join them.
    pub fn take_due(&mut self, mut due: Vec<PathBuf>, now: Instant) -> Vec<PathBuf> {
        due.retain(|path| self.paths.remove(path).is_some());
        let is_overdue = self.overdue_at().is_some_and(|end| end <= now);
        if is_overdue || !due.is_empty() {
            // An overdue batch takes every path that has waited a full window, so busy files share later batches.
            let joins = |times: &EventTimes| {
                times.last + self.quiet_to_join <= now || is_overdue && times.first + self.window <= now
            };
            due.extend(self.paths.extract_if(|_, times| joins(times)).map(|(path, _)| path));
        }
        if self.paths.is_empty() {
            self.paths.shrink_to(16);
        }
        due
    }

    pub fn take_overflow(&mut self, now: Instant) -> bool {
        self.overflowed.take_if(|at| *at + self.window <= now).is_some()
    }

    /// Takes every path, and returns whether events were lost.
    pub fn take_all(&mut self) -> (Vec<PathBuf>, bool) {
        (self.paths.drain().map(|(path, _)| path).collect(), self.overflowed.take().is_some())
    }
}

/// Files that changed recently and whose next change may raise no event. They are checked each second.
#[derive(Default)]
pub struct ActiveFiles {
    last_changed: HashMap<PathBuf, Instant>,
    next_check: Option<Instant>,
}

impl ActiveFiles {
    pub fn touch(&mut self, path: &Path, now: Instant) {
        if self.last_changed.len() < MAX_ACTIVE || self.last_changed.contains_key(path) {
            self.last_changed.insert(path.to_owned(), now);
            self.next_check.get_or_insert(now + SECOND);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.next_check
    }

    pub fn take_due(&mut self, now: Instant) -> Vec<PathBuf> {
        if self.next_check.is_none_or(|next| now < next) {
            return Vec::new();
        }
        self.last_changed.retain(|_, changed| now < *changed + ACTIVE_FOR);
        self.next_check = (!self.last_changed.is_empty()).then(|| now + SECOND);
        self.paths()
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.last_changed.keys().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WINDOW: Duration = Duration::from_millis(200);

    #[test]
    fn ten_idle_minutes_are_120_rounds_of_which_two_are_sweeps() {
        let start = Now::read();
        let mut schedule = Schedule::new(5 * SECOND, start);
        let rounds: Vec<_> = (1..=600).filter_map(|second| schedule.take_due(start.after(second.into()))).collect();
        let count = |kind| rounds.iter().filter(|round| **round == kind).count();
        assert_eq!((count(Round::Poll), count(Round::Sweep), count(Round::Renewal)), (118, 2, 0));
    }

    #[test]
    fn a_gap_in_either_clock_causes_one_renewal() {
        let start = Now::read();
        let suspended = Now { monotonic: start.after(1.0).monotonic, wall: start.after(8.0 * 3600.0).wall };
        for woken in [suspended, start.after(8.0 * 3600.0)] {
            let mut schedule = Schedule::new(5 * SECOND, start);
            assert_eq!(schedule.take_due(woken), Some(Round::Renewal));
            assert_eq!(schedule.take_due(woken.after(4.0)), None);
            assert_eq!(schedule.take_due(woken.after(5.0)), Some(Round::Poll));
        }
    }

    #[test]
    fn a_path_that_never_goes_quiet_is_due_each_second() {
        let (start, busy) = (Now::read(), Path::new("busy"));
        let mut pending = Pending::new(WINDOW, WINDOW);
        let due_at = (0..30).filter(|&eighth| {
            let now = start.after(f64::from(eighth) / 8.0).monotonic;
            let due = pending.take_due(Vec::new(), now);
            pending.record(busy, now);
            due == [busy]
        });
        assert_eq!(due_at.collect::<Vec<_>>(), [8, 16, 24]);
    }

    #[test]
    fn a_quiet_path_is_due_once_and_leaves_no_deadline() {
        let (start, path) = (Now::read(), PathBuf::from("lone"));
        let mut pending = Pending::new(WINDOW, WINDOW);
        assert!(pending.record(&path, start.monotonic));
        assert_eq!(pending.take_due(vec![path.clone(), path.clone()], start.after(0.25).monotonic), [path]);
        assert_eq!(pending.deadline(), None);
    }

    #[test]
    fn briefly_quiet_paths_join_a_batch_but_do_not_start_one() {
        let start = Now::read();
        let [quiet, briefly_quiet, fresh] = ["quiet", "rested", "fresh"].map(PathBuf::from);
        let mut pending = Pending::new(WINDOW, WINDOW / 4);
        for (path, at) in [(&quiet, 0.0), (&fresh, 0.0), (&briefly_quiet, 0.125), (&fresh, 0.24)] {
            pending.record(path, start.after(at).monotonic);
        }
        assert!(pending.take_due(Vec::new(), start.after(0.25).monotonic).is_empty());
        assert_eq!(pending.take_due(vec![quiet.clone()], start.after(0.25).monotonic), [quiet, briefly_quiet]);
        assert!(pending.holds(&fresh));
    }

    #[test]
    fn further_overflows_do_not_delay_the_first() {
        let start = Now::read();
        let mut pending = Pending::new(WINDOW, WINDOW);
        pending.record_overflow(start.monotonic);
        pending.record_overflow(start.after(0.125).monotonic);
        assert!(!pending.take_overflow(start.after(0.125).monotonic));
        assert!(pending.take_overflow(start.after(0.25).monotonic));
        assert_eq!(pending.deadline(), None);
    }

    #[test]
    fn a_file_stays_active_for_three_minutes_after_its_last_change() {
        let (start, path) = (Now::read(), Path::new("log"));
        let mut active = ActiveFiles::default();
        active.touch(path, start.monotonic);
        assert!(active.take_due(start.after(0.5).monotonic).is_empty());
        active.touch(path, start.after(100.0).monotonic);
        assert_eq!(active.take_due(start.after(279.0).monotonic), [path]);
        assert!(active.take_due(start.after(280.0).monotonic).is_empty());
        assert_eq!(active.deadline(), None);
    }
}
