//! When to look. Nothing here reads a clock but [`Now::read`], so its tests never sleep.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

const SECOND: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(300);
/// A pause this long is taken for a sleep, after which watches may be dead.
const CLOCK_GAP: Duration = Duration::from_secs(30);
const ACTIVE_FOR: Duration = Duration::from_secs(180);
/// Bounds the work of each second when a whole tree is copied in. The rest wait for the usual poll.
const MAX_ACTIVE: usize = 512;

/// Both clocks, because the steady one stands still while the machine sleeps.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub steady: Instant,
    pub wall: SystemTime,
}

impl Now {
    pub fn read() -> Self {
        Self { steady: Instant::now(), wall: SystemTime::now() }
    }

    pub fn unix_seconds(self) -> i64 {
        self.wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed()
    }

    #[cfg(test)]
    pub fn after(self, seconds: f64) -> Self {
        let time = Duration::from_secs_f64(seconds);
        Self { steady: self.steady + time, wall: self.wall + time }
    }
}

/// A regular look at the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Round {
    /// The roots, the links and whatever has no watch.
    Poll,
    /// Also the watched folders.
    Sweep,
    /// Everything, and each watch is set again.
    Renewal,
}

/// Says which round is due. Sweeps fall on polls, so that they add no wake-up.
pub struct Schedule {
    interval: Duration,
    last_round: Now,
    last_sweep: Instant,
}

impl Schedule {
    pub fn new(interval: Duration, now: Now) -> Self {
        Self { interval, last_round: now, last_sweep: now.steady }
    }

    pub fn deadline(&self) -> Instant {
        self.last_round.steady + self.interval
    }

    /// Rounds that were missed are not made up for.
    pub fn take_due(&mut self, now: Now) -> Option<Round> {
        let steady = now.steady.duration_since(self.last_round.steady);
        let wall = now.wall.duration_since(self.last_round.wall).unwrap_or_default();
        let round = if steady > self.interval + CLOCK_GAP || wall > steady + CLOCK_GAP {
            Round::Renewal
        } else if steady < self.interval {
            return None;
        } else if now.steady >= self.last_sweep + SWEEP_INTERVAL {
            Round::Sweep
        } else {
            Round::Poll
        };
        self.last_round = now;
        if round != Round::Poll {
            self.last_sweep = now.steady;
        }
        Some(round)
    }
}

/// Paths that had an event and have not been looked at since.
///
/// The debouncer says when a path has gone quiet. It holds a busy path back for ever, and drops some
/// events when it merges renames and removals, so this is the full record and it bounds the wait.
pub struct Pending {
    window: Duration,
    /// How long a path must have rested to join a batch that is going out anyway.
    rest_to_join: Duration,
    paths: HashMap<PathBuf, Heard>,
    overflowed: Option<Instant>,
}

struct Heard {
    first: Instant,
    last: Instant,
}

impl Pending {
    pub fn new(window: Duration, rest_to_join: Duration) -> Self {
        Self { window, rest_to_join, paths: HashMap::new(), overflowed: None }
    }

    pub fn window(&self) -> Duration {
        self.window
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.paths.contains_key(path)
    }

    /// Returns whether the deadline came closer.
    pub fn hear(&mut self, path: &Path, now: Instant) -> bool {
        let was_empty = self.paths.is_empty();
        match self.paths.get_mut(path) {
            Some(heard) => heard.last = now,
            None => drop(self.paths.insert(path.to_owned(), Heard { first: now, last: now })),
        }
        was_empty
    }

    /// Returns whether the deadline came closer.
    pub fn hear_overflow(&mut self, now: Instant) -> bool {
        let is_news = self.overflowed.is_none();
        self.overflowed.get_or_insert(now);
        is_news
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.longest_wait_ends().into_iter().chain(self.overflowed.map(|at| at + self.window)).min()
    }

    fn longest_wait_ends(&self) -> Option<Instant> {
        self.paths.values().map(|heard| heard.first).min().map(|oldest| oldest + SECOND.max(2 * self.window))
    }

    /// Those of `quiet` that are still pending, those that have waited long enough, and any that can join them.
    pub fn take_due(&mut self, mut due: Vec<PathBuf>, now: Instant) -> Vec<PathBuf> {
        due.retain(|path| self.paths.remove(path).is_some());
        let is_overdue = self.longest_wait_ends().is_some_and(|end| end <= now);
        if is_overdue || !due.is_empty() {
            // Taking all that have had their window makes files that never rest share a batch from here on.
            let joins =
                |heard: &Heard| heard.last + self.rest_to_join <= now || is_overdue && heard.first + self.window <= now;
            due.extend(self.paths.extract_if(|_, heard| joins(heard)).map(|(path, _)| path));
        }
        if self.paths.is_empty() {
            self.paths.shrink_to(16);
        }
        due
    }

    pub fn take_overflow(&mut self, now: Instant) -> bool {
        self.overflowed.take_if(|at| *at + self.window <= now).is_some()
    }

    /// Every path, and whether events were lost.
    pub fn take_all(&mut self) -> (Vec<PathBuf>, bool) {
        (self.paths.drain().map(|(path, _)| path).collect(), self.overflowed.take().is_some())
    }
}

/// Files that changed lately and whose next change may raise no event. They are checked each second.
#[derive(Default)]
pub struct Active {
    last_changed: HashMap<PathBuf, Instant>,
    next_check: Option<Instant>,
}

impl Active {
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
    fn a_gap_in_either_clock_brings_one_renewal() {
        let start = Now::read();
        let suspended = Now { steady: start.after(1.0).steady, wall: start.after(8.0 * 3600.0).wall };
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
            let now = start.after(f64::from(eighth) / 8.0).steady;
            let due = pending.take_due(Vec::new(), now);
            pending.hear(busy, now);
            due == [busy]
        });
        assert_eq!(due_at.collect::<Vec<_>>(), [8, 16, 24]);
    }

    #[test]
    fn a_quiet_path_is_due_once_and_leaves_no_deadline() {
        let (start, path) = (Now::read(), PathBuf::from("lone"));
        let mut pending = Pending::new(WINDOW, WINDOW);
        assert!(pending.hear(&path, start.steady));
        assert_eq!(pending.take_due(vec![path.clone(), path.clone()], start.after(0.25).steady), [path]);
        assert_eq!(pending.deadline(), None);
    }

    #[test]
    fn a_batch_takes_along_the_paths_that_have_rested_and_starts_no_sooner_for_them() {
        let start = Now::read();
        let [quiet, rested, fresh] = ["quiet", "rested", "fresh"].map(PathBuf::from);
        let mut pending = Pending::new(WINDOW, WINDOW / 4);
        for (path, at) in [(&quiet, 0.0), (&fresh, 0.0), (&rested, 0.125), (&fresh, 0.24)] {
            pending.hear(path, start.after(at).steady);
        }
        assert!(pending.take_due(Vec::new(), start.after(0.25).steady).is_empty());
        assert_eq!(pending.take_due(vec![quiet.clone()], start.after(0.25).steady), [quiet, rested]);
        assert!(pending.holds(&fresh));
    }

    #[test]
    fn further_overflows_do_not_put_off_the_first() {
        let start = Now::read();
        let mut pending = Pending::new(WINDOW, WINDOW);
        pending.hear_overflow(start.steady);
        pending.hear_overflow(start.after(0.125).steady);
        assert!(!pending.take_overflow(start.after(0.125).steady));
        assert!(pending.take_overflow(start.after(0.25).steady));
        assert_eq!(pending.deadline(), None);
    }

    #[test]
    fn a_file_stays_active_for_three_minutes_after_its_last_change() {
        let (start, path) = (Now::read(), Path::new("log"));
        let mut active = Active::default();
        active.touch(path, start.steady);
        assert!(active.take_due(start.after(0.5).steady).is_empty());
        active.touch(path, start.after(100.0).steady);
        assert_eq!(active.take_due(start.after(279.0).steady), [path]);
        assert!(active.take_due(start.after(280.0).steady).is_empty());
        assert_eq!(active.deadline(), None);
    }
}
