//! Schedules another look at each container whose last listing was provisional.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::container::Listing;
use super::queue::{Task, TaskKind};
use super::roots::Transcript;
use crate::store::FileId;

/// A long session is compared whole once its end has not changed for this long.
const QUIET: Duration = Duration::from_secs(5);

/// How long that can be put off in a container that is never quiet.
const THOROUGH_AFTER: Duration = Duration::from_mins(10);

/// A write is looked at again after 1, 8 and 64 seconds.
const FIRST_WAIT: Duration = Duration::from_secs(1);
const WAIT_PER_AGE: u32 = 7;

#[derive(Default)]
pub(super) struct Rechecks(HashMap<FileId, Recheck>);

struct Recheck {
    container: Transcript,
    /// When to look for a commit that was not yet visible.
    live_at: Option<Instant>,
    /// When to compare the sessions of which only the end was read, unless they change again.
    quiet_at: Option<Instant>,
    deadline: Instant,
}

impl Recheck {
    fn thorough_at(&self) -> Instant {
        self.quiet_at.map_or(self.deadline, |at| at.min(self.deadline))
    }
}

impl Rechecks {
    pub fn schedule(&mut self, listing: &Listing, now: Instant) {
        let container = &listing.container;
        if !listing.is_provisional() {
            self.0.remove(&container.file);
            return;
        }
        let new =
            || Recheck { container: container.clone(), live_at: None, quiet_at: None, deadline: now + THOROUGH_AFTER };
        let wait = listing.recent_write_age.map(|age| (age * WAIT_PER_AGE).max(FIRST_WAIT));
        let recheck = self.0.entry(container.file.clone()).or_insert_with(new);
        recheck.live_at = wait.map(|wait| now + wait);
        if listing.has_unchecked_start() {
            recheck.quiet_at = Some(now + QUIET);
        }
    }

    /// Stops waiting for sessions to become quiet.
    pub fn hurry(&mut self, now: Instant) {
        self.0.values_mut().filter_map(|recheck| recheck.quiet_at.as_mut()).for_each(|at| *at = now);
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.0.values().flat_map(|recheck| recheck.live_at.into_iter().chain([recheck.thorough_at()])).min()
    }

    pub fn take_due(&mut self, now: Instant) -> Vec<Task> {
        let task = |transcript, is_live| Task { transcript, kind: TaskKind::Relist, is_live, bytes: 0 };
        let thorough = self.0.extract_if(|_, recheck| recheck.thorough_at() <= now);
        let mut due: Vec<_> = thorough.map(|(_, recheck)| task(recheck.container, false)).collect();
        for recheck in self.0.values_mut() {
            due.extend(recheck.live_at.take_if(|at| *at <= now).map(|_| task(recheck.container.clone(), true)));
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Digest;

    #[test]
    fn a_database_that_is_never_quiet_is_still_read_thoroughly() {
        let (agent, relative) = (crate::agents::named("opencode").unwrap(), std::path::PathBuf::from("opencode.db"));
        let file = FileId { agent: agent.name(), path: relative.clone(), part: String::new() };
        let container = Transcript { agent, file, source: agent.source(&relative).unwrap(), relative };
        let listing = Listing::new(container, Digest::default(), true, Some(Duration::ZERO));
        listing.note_unchecked_start();
        let (mut rechecks, start) = (Rechecks::default(), Instant::now());
        let is_live_after = |second| {
            rechecks.schedule(&listing, start + Duration::from_secs(second - 1));
            let [task] = &rechecks.take_due(start + Duration::from_secs(second))[..] else { panic!("at {second}") };
            task.is_live
        };
        assert_eq!((1..=601).map(is_live_after).position(|is_live| !is_live), Some(599));
    }
}
