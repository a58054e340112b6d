//! Schedules another look at each container whose last listing was provisional.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::container::Listing;
use super::queue::{Task, TaskKind};
use super::roots::Transcript;
use crate::store::FileId;

/// How long a change before the end of a long session can wait.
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
    thorough_at: Instant,
}

impl Rechecks {
    pub fn schedule(&mut self, listing: &Listing, now: Instant) {
        let container = &listing.container;
        if !listing.is_provisional() {
            self.0.remove(&container.file);
            return;
        }
        let new = || Recheck { container: container.clone(), live_at: None, thorough_at: now + THOROUGH_AFTER };
        let wait = listing.recent_write_age.map(|age| (age * WAIT_PER_AGE).max(FIRST_WAIT));
        self.0.entry(container.file.clone()).or_insert_with(new).live_at = wait.map(|wait| now + wait);
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.0.values().flat_map(|recheck| recheck.live_at.into_iter().chain([recheck.thorough_at])).min()
    }

    pub fn take_due(&mut self, now: Instant) -> Vec<Task> {
        let task = |transcript, is_live| Task { transcript, kind: TaskKind::Relist, is_live, bytes: 0 };
        let thorough = self.0.extract_if(|_, recheck| recheck.thorough_at <= now);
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
        let (mut rechecks, start) = (Rechecks::default(), Instant::now());
        let is_live_after = |second| {
            rechecks.schedule(&listing, start + Duration::from_secs(second - 1));
            let [task] = &rechecks.take_due(start + Duration::from_secs(second))[..] else { panic!("at {second}") };
            task.is_live
        };
        assert_eq!((1..=601).map(is_live_after).position(|is_live| !is_live), Some(599));
    }
}
