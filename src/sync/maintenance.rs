//! Work that becomes due when files have been idle for a while.

use jiff::Timestamp;

use super::Syncer;
use crate::store::{IDLE_TIMEOUT, Packer, Result};

impl Syncer<'_> {
    /// Queues the files of recent sessions, so that a missed event cannot make a turn look idle. If
    /// any file has a failure to retry, it runs a full scan instead.
    pub fn recheck_recent(&mut self, now: Timestamp) -> Result<()> {
        if self.store.has_failures_to_retry()? {
            return self.scan(now).map(drop);
        }
        self.queue_changed(&self.store.files_in_use(now - 2 * IDLE_TIMEOUT)?);
        Ok(())
    }

    /// Ends idle turns, merges the small pieces that live appends left, and truncates the WAL if that
    /// is due. Call it only when the syncer is idle, or a turn with unread lines could be ended.
    pub fn run_maintenance(&self, now: Timestamp) -> Result<()> {
        if self.store.next_idle_deadline()?.is_some_and(|due| due <= now) {
            let mut writer = self.store.write(now)?;
            writer.end_idle_turns()?;
            writer.commit()?;
        }
        for original in self.store.fragmented(now - IDLE_TIMEOUT)? {
            let mut writer = self.store.write(now)?;
            match writer.merge_pieces(original, &mut Packer::default()) {
                Ok(()) => drop(writer.commit()?),
                Err(error) => tracing::warn!("could not merge small chunks: {error}"),
            }
        }
        if self.store.has_pending_scrub()? {
            self.store.finish_scrub(&mut |_| {})?;
        }
        if let Err(error) = self.store.maintain_wal() {
            tracing::warn!("{error}");
        }
        Ok(())
    }
}
