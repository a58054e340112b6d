//! The current transaction, and the changes of file state that need no reading.

use jiff::Timestamp;

use super::outcome::FileStat;
use super::report::Report;
use super::roots::Transcript;
use crate::model::{Digest, Source};
use crate::store::{FileId, FileState, Result, Store, Writer};

/// A transaction that takes the write lock only once there is something to write.
pub(super) struct Batch<'s> {
    pub store: &'s Store,
    pub now: Timestamp,
    writer: Option<Writer<'s>>,
    pub report: Report,
    /// The part of `report.bytes_read` that was new versions of documents, and so mostly stored already.
    pub rewritten_bytes: u64,
    /// A reparse has made other originals stale, so they must be queued.
    pub has_new_stale_originals: bool,
    pub stores_records: bool,
}

impl<'s> Batch<'s> {
    pub fn new(store: &'s Store, now: Timestamp, stores_records: bool) -> Self {
        Self {
            store,
            now,
            writer: None,
            report: Report::default(),
            rewritten_bytes: 0,
            has_new_stale_originals: false,
            stores_records,
        }
    }

    pub fn commit(self) -> Result<Report> {
        Ok(Report { stored: self.writer.map(Writer::commit).transpose()?.unwrap_or_default(), ..self.report })
    }

    pub fn writer(&mut self) -> Result<&mut Writer<'s>> {
        let writer = self.writer.take().map_or_else(|| self.store.write(self.now), Ok)?;
        Ok(self.writer.insert(writer))
    }

    /// Applies `change` to the file's stored state, and returns whether that changed it. The write
    /// lock is taken only if it did.
    pub fn update_file_state(
        &mut self,
        file: &FileId,
        source: Option<&Source>,
        change: impl Fn(FileState) -> FileState,
    ) -> Result<bool> {
        let store = self.store;
        let before = store.file_state(file)?;
        let is_changed = before != Some(change(before.clone().unwrap_or_default()));
        if is_changed {
            // Another process may have changed the state before the lock was taken.
            self.writer()?.save_file_state(file, source, &change(store.file_state(file)?.unwrap_or_default()))?;
        }
        Ok(is_changed)
    }

    pub fn fail(&mut self, file: &FileId, source: Option<&Source>, reason: &str, stamp: Option<Digest>) -> Result<()> {
        self.report.failed_files += 1;
        if self.update_file_state(file, source, |before| FileState {
            on_disk: true,
            stamp,
            failure: Some(reason.to_owned()),
            ..before
        })? {
            tracing::warn!("{}: skipped until it changes: {reason}", file.path.display());
        }
        Ok(())
    }

    /// Records that a file's session is forgotten or excluded. The file is then skipped until its
    /// inode changes.
    pub fn refuse(&mut self, file: &FileId, source: &Source, stat: FileStat) -> Result<()> {
        tracing::debug!("{}: its session is forgotten or its project excluded", file.path.display());
        let refused = |before| FileState {
            on_disk: true,
            inode: stat.inode,
            stamp: stat.stamp,
            refused: true,
            failure: None,
            ..before
        };
        self.update_file_state(file, Some(source), refused).map(drop)
    }

    pub fn mark_gone(&mut self, file: &FileId) -> Result<()> {
        if self.store.file_state(file)?.is_some_and(|state| state.on_disk) {
            tracing::debug!("{}: gone; its rows stay", file.path.display());
            self.writer()?.mark_gone(file)?;
        }
        Ok(())
    }
}

/// A change of a file's state that needs no worker.
pub(super) enum StateChange {
    Gone(FileId),
    Unreadable(FileId, String),
    /// All changed parts of a container were tried. The stamp is `None` if some failed.
    ContainerRead(Box<Transcript>, Option<Digest>),
}

impl StateChange {
    pub fn apply(&self, batch: &mut Batch) -> Result<()> {
        match self {
            Self::Gone(file) => batch.mark_gone(file),
            Self::Unreadable(file, reason) => batch.fail(file, None, reason, None),
            Self::ContainerRead(container, stamp) => batch
                .update_file_state(&container.file, Some(&container.source), |_| FileState {
                    on_disk: true,
                    stamp: *stamp,
                    ..FileState::default()
                })
                .map(drop),
        }
    }
}
