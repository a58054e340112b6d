//! Consumers that the daemon runs.

use jiff::Timestamp;

use super::reader::{RETRY, is_fatal, warn_of_retry};
use super::{Program, Reader, lock};
use crate::store::CommitWaiter;
use crate::store::{self, Consumer, Selection, Store};

pub(crate) struct Hook {
    pub name: String,
    pub selection: Selection,
    pub program: Program,
}

/// Makes the archive's list of hooks match `names`, which come from the settings.
pub(crate) fn register_hooks(store: &Store, names: &[String]) -> store::Result<()> {
    let known = store.consumers()?;
    // A hook that is added again later gets a new cursor, and skips the events that it missed.
    for gone in known.iter().filter(|it| it.is_hook && !names.contains(&it.name)) {
        store.write_with_retry(|writer| writer.remove_consumer(&gone.name))?;
        tracing::info!("hook {} has left the settings, so its cursor is dropped", gone.name);
    }
    for name in names.iter().filter(|&name| known.iter().all(|it| it.name != *name)) {
        // The cursor skips what is already stored. `since` skips history that is imported later.
        let (since, at_head) = (Some(Timestamp::now()), Consumer::new(name, store.last_seq()?));
        let added = Consumer { is_hook: true, since, ..at_head };
        store.write_with_retry(|writer| writer.save_consumer(&added))?;
    }
    Ok(())
}

impl Hook {
    pub fn run(mut self, store: Store, mut commits: CommitWaiter) -> anyhow::Result<()> {
        let mut retry = RETRY;
        loop {
            // This fails while the user runs the same consumer by hand, since that holds its lock.
            let Err(error) = self.follow(&store, &mut commits) else { return Ok(()) };
            if is_fatal(&error) {
                return Err(error);
            }
            warn_of_retry(&self.name, &error, retry);
            if !commits.sleep(&store, retry.next_pause())? {
                return Ok(());
            }
        }
    }

    fn follow(&mut self, store: &Store, commits: &mut CommitWaiter) -> anyhow::Result<()> {
        let _lock = lock(store, &self.name)?;
        Reader::named(store, &self.name, self.selection.clone(), store.last_seq()?)?.follow(&mut self.program, commits)
    }
}
