//! A connection is set up to be light. For the length of an import it is set up to be fast instead.

use std::thread::JoinHandle;

use jiff::Timestamp;

use super::{Result, Store};

/// The size limit shrinks a log that a long reader made grow.
pub(super) const LIGHT: &str =
    "PRAGMA cache_size = -2048; PRAGMA wal_autocheckpoint = 1000; PRAGMA journal_size_limit = 4194304;";

/// The cache holds all that a transaction changes: with less, SQLite writes pages to the log early,
/// writes them again when they change, and reads the log back to mend its checksums. The log starts
/// over only after a checkpoint by the writer itself, so that still happens, every 48 MB.
const FAST: &str = "PRAGMA cache_size = -28672; PRAGMA wal_autocheckpoint = 12000; PRAGMA journal_size_limit = -1;";

/// Enough to merge the index of transcripts that are all prose. It keeps a small import from rewriting a large index.
const BYTES_PER_MERGED_PAGE: u64 = 10_000;

pub(crate) struct Import<'s> {
    store: &'s Store,
    checkpoint: Option<JoinHandle<()>>,
    bytes: u64,
    has_merged: bool,
}

impl Store {
    pub fn begin_import(&self) -> Result<Import<'_>> {
        self.run(|db| db.execute_batch(FAST))?;
        Ok(Import { store: self, checkpoint: None, bytes: 0, has_merged: false })
    }
}

impl Import<'_> {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The index is merged shortly before the end, so that the rest fills the pages that merging frees.
    pub fn committed(&mut self, bytes: u64, is_near_end: bool, now: Timestamp) {
        self.bytes += bytes;
        if is_near_end
            && !std::mem::replace(&mut self.has_merged, true)
            && let Err(error) = self.merge_index(now)
        {
            tracing::debug!("the index is left as it is for now: {error}");
        }
        self.checkpoint_aside();
    }

    /// Otherwise the appends that follow would pay, page by page, for merging what was imported.
    fn merge_index(&self, now: Timestamp) -> Result<()> {
        let writer = self.store.write(now)?;
        let pages = self.bytes / BYTES_PER_MERGED_PAGE;
        writer.change("INSERT INTO words (words, rank) VALUES ('merge', ?)", [pages])?;
        writer.commit().map(drop)
    }

    /// Copies the log into the database on another thread, so that the writer does not wait for the disk twice.
    fn checkpoint_aside(&mut self) {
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
        // A panic there has been printed, and cost only a checkpoint.
        let _ = self.checkpoint.map(JoinHandle::join);
        if let Err(error) = self.store.run(|db| db.execute_batch(LIGHT)).and_then(|()| self.store.release_memory()) {
            tracing::warn!("the memory of the import is still in use: {error}");
        }
    }
}
