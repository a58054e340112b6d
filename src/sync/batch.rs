//! The transaction in hand, and the changes to it that involve no reading.

use jiff::Timestamp;

use super::outcome::Seen;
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
}

impl<'s> Batch<'s> {
    pub fn new(store: &'s Store, now: Timestamp) -> Self {
        Self { store, now, writer: None, report: Report::default() }
    }

    pub fn commit(self) -> Result<Report> {
        Ok(Report { stored: self.writer.map(Writer::commit).transpose()?.unwrap_or_default(), ..self.report })
    }

    pub fn writer(&mut self) -> Result<&mut Writer<'s>> {
        let writer = self.writer.take().map_or_else(|| self.store.write(self.now), Ok)?;
        Ok(self.writer.insert(writer))
    }

    /// Changes what is recorded of a path, unless that would change nothing.
    pub fn amend(
        &mut self,
        file: &FileId,
        source: Option<&Source>,
        change: impl Fn(FileState) -> FileState,
    ) -> Result<bool> {
        let store = self.store;
        let before = store.file_state(file)?;
        let is_news = before != Some(change(before.clone().unwrap_or_default()));
        if is_news {
            // Read again under the lock.
            self.writer()?.save_file_state(file, source, &change(store.file_state(file)?.unwrap_or_default()))?;
        }
        Ok(is_news)
    }

    pub fn fail(&mut self, file: &FileId, source: Option<&Source>, reason: &str, stamp: Option<Digest>) -> Result<()> {
        self.report.failed_files += 1;
        if self.amend(file, source, |before| FileState {
            on_disk: true,
            stamp,
            failure: Some(reason.to_owned()),
            ..before
        })? {
            tracing::warn!("{}: skipped until it changes: {reason}", file.path.display());
        }
        Ok(())
    }

    /// Records that a file's session is kept out, so that it is not read while it stays the same file.
    pub fn refuse(&mut self, file: &FileId, source: &Source, seen: Seen) -> Result<()> {
        tracing::debug!("{}: its session is forgotten or its project excluded", file.path.display());
        let refused = |before| FileState {
            on_disk: true,
            inode: seen.inode,
            stamp: seen.stamp,
            refused: true,
            failure: None,
            ..before
        };
        self.amend(file, Some(source), refused).map(drop)
    }

    pub fn mark_gone(&mut self, file: &FileId) -> Result<()> {
        if self.store.file_state(file)?.is_some_and(|sighting| sighting.on_disk) {
            tracing::debug!("{}: gone; its rows stay", file.path.display());
            self.writer()?.mark_gone(file)?;
        }
        Ok(())
    }
}

/// A change that needs no reading.
pub(super) enum Note {
    Gone(FileId),
    Unreadable(FileId, String),
    /// A database's parts have been read. Without a stamp, some could not be.
    Settled(Box<Transcript>, Option<Digest>),
}

impl Note {
    pub fn apply(&self, batch: &mut Batch) -> Result<()> {
        match self {
            Self::Gone(file) => batch.mark_gone(file),
            Self::Unreadable(file, reason) => batch.fail(file, None, reason, None),
            Self::Settled(database, stamp) => batch
                .amend(&database.file, Some(&database.source), |_| FileState {
                    on_disk: true,
                    stamp: *stamp,
                    ..FileState::default()
                })
                .map(drop),
        }
    }
}
