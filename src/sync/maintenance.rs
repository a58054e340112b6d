//! What is due because nothing has been written for a while.

use jiff::Timestamp;

use super::Syncer;
use crate::store::{Packer, QUIET, Result};

impl Syncer<'_> {
    /// Queues the files of recent sessions, so that none counts as quiet for want of a look. While
    /// anything is left that could not be read, it scans instead, which tries that again.
    pub fn recheck_recent(&mut self, now: Timestamp) -> Result<()> {
        if self.store.has_failures_to_retry()? {
            return self.scan(now).map(drop);
        }
        self.notice(&self.store.files_in_use(now - 2 * QUIET)?);
        Ok(())
    }

    /// Finishes turns that have gone quiet, merges the small pieces that live appends left, and
    /// empties the log if that is due.
    /// Call it only when idle, or a turn that is waiting to be read would count as quiet.
    pub fn run_maintenance(&self, now: Timestamp) -> Result<()> {
        if self.store.next_quiet_turn()?.is_some_and(|due| due <= now) {
            let mut writer = self.store.write(now)?;
            writer.end_quiet_turns()?;
            writer.commit()?;
        }
        for original in self.store.fragmented(now - QUIET)? {
            let mut writer = self.store.write(now)?;
            match writer.merge_pieces(original, &mut Packer::default()) {
                Ok(()) => drop(writer.commit()?),
                Err(error) => tracing::warn!("could not merge small chunks: {error}"),
            }
        }
        if let Err(error) = self.store.tidy_log() {
            tracing::warn!("{error}");
        }
        Ok(())
    }
}
