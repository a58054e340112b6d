//! Tunes a connection for speed during a large import. At other times it is tuned to use little memory.

use std::thread::JoinHandle;

use jiff::Timestamp;

use super::wipe_index::merge_index;
use super::{Result, Store};

/// The normal settings. `journal_size_limit` shrinks a WAL that grew during a long read.
pub(super) const LOW_MEMORY_PRAGMAS: &str =
    "PRAGMA cache_size = -2048; PRAGMA wal_autocheckpoint = 1000; PRAGMA journal_size_limit = 4194304;";

/// The settings for an import. The cache fits all pages that a transaction changes. With a smaller one, SQLite
/// spills pages to the WAL, rewrites them when they change, and rereads the WAL to fix its checksums. Automatic
/// checkpoints stay on, every 48 MB, because the WAL restarts only after a checkpoint by the writer itself.
const IMPORT_PRAGMAS: &str =
    "PRAGMA cache_size = -28672; PRAGMA wal_autocheckpoint = 12000; PRAGMA journal_size_limit = -1;";

/// One index page is merged for this many imported bytes. That is enough even for transcripts that are all
/// prose, and keeps a small import from rewriting a large index.
const BYTES_PER_MERGED_PAGE: u64 = 10_000;

/// An import of at least one part in this many of the archive's size has the whole index merged later.
const LARGE_IMPORT_SHARE: u64 = 8;

pub(crate) struct Import<'s> {
    store: &'s Store,
    checkpoint: Option<JoinHandle<()>>,
    bytes: u64,
    has_merged: bool,
}

impl Store {
    pub fn begin_import(&self) -> Result<Import<'_>> {
        self.run(|db| db.execute_batch(IMPORT_PRAGMAS))?;
        Ok(Import { store: self, checkpoint: None, bytes: 0, has_merged: false })
    }
}

impl Import<'_> {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Call after each commit. It merges the index shortly before the end, so that the remaining writes reuse
    /// the freed pages.
    pub fn committed(&mut self, bytes: u64, is_near_end: bool, now: Timestamp) {
        self.bytes += bytes;
        if is_near_end
            && !std::mem::replace(&mut self.has_merged, true)
            && let Err(error) = self.merge_index(now)
        {
            tracing::debug!("the index is left as it is for now: {error}");
        }
        self.checkpoint_in_background();
    }

    /// Merges the segments of the full-text index. Otherwise later appends would do that work, a few pages each.
    fn merge_index(&self, now: Timestamp) -> Result<()> {
        let writer = self.store.write(now)?;
        self.store.run(|db| merge_index(db, (self.bytes / BYTES_PER_MERGED_PAGE).cast_signed()))?;
        writer.commit().map(drop)
    }

    fn schedule_index_merge(&self) -> Result<()> {
        let writer = self.store.write(Timestamp::now())?;
        writer.change("UPDATE archive SET has_unmerged_index = 1", [])?;
        writer.commit().map(drop)
    }

    /// Checkpoints on another thread, so that the writer does not wait for the disk twice.
    pub fn checkpoint_in_background(&mut self) {
        if self.checkpoint.as_ref().is_none_or(JoinHandle::is_finished) {
            let path = self.store.path.clone();
            self.checkpoint = Some(std::thread::spawn(move || {
                let checkpoint = |store: Store| store.run(|db| db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)"));
                if let Err(error) = Store::open(&path).and_then(checkpoint) {
                    tracing::debug!("no checkpoint for now: {error}");
                }
            }));
        }
    }

    pub fn end(self) {
        if self.bytes >= self.store.size() / LARGE_IMPORT_SHARE
            && let Err(error) = self.schedule_index_merge()
        {
            tracing::debug!("the index is left as it is: {error}");
        }
        // A panic in the checkpoint thread has already been printed, and loses no data.
        let _ = self.checkpoint.map(JoinHandle::join);
        if let Err(error) =
            self.store.run(|db| db.execute_batch(LOW_MEMORY_PRAGMAS)).and_then(|()| self.store.release_memory())
        {
            tracing::warn!("the memory of the import is still in use: {error}");
        }
    }
}
