//! The archive's schema, and every statement that reads or writes it. Knows nothing of transcript formats or
//! the terminal.
//!
//! An *original* is one version of a file's bytes, stored in compressed chunks. A *step* is a message or a tool
//! call. A *family* is a set of sessions that share records, such as a session and its forks. The *journal*
//! lists every change, and the feed's events are entries of it. The table `session_rows` has a row per session, and
//! `file_states` a row per path.

mod backup;
mod chunk_reader;
mod chunks;
mod columns;
mod commits;
mod error;
mod extract;
mod feed;
mod file_states;
mod forget;
mod import;
mod machines;
mod memory;
mod migrations;
mod monitor;
mod open;
mod originals;
mod read;
mod repack;
mod replica;
mod rescue;
mod rows;
mod salvage;
mod scrub;
mod transfer;
mod verify;
mod versions;
mod wipe;
mod wipe_index;
mod words;
mod write;

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Params, Row};

pub(crate) use chunk_reader::{ChunkReader, OriginalReader};
pub(crate) use chunks::{CHUNK_SIZE, Chunk, ChunkHash, Packer, Piece};
pub(crate) use columns::{EventKind, OriginalId, SessionId, StepId};
pub(crate) use commits::{CommitNotifier, CommitWaiter, Wake, commit_channel};
pub use error::Error;
pub(crate) use extract::{ExtractedSession, ExtractedStep};
pub(crate) use feed::{
    Attention, Consumer, Event, EventContent, EventId, FinishedTurn, JournalEntry, SeenMark, Selection,
};
pub(crate) use file_states::{FileId, FileState};
pub(crate) use forget::ForgetTarget;
pub(crate) use import::Import;
pub(crate) use migrations::FORMAT;
pub(crate) use monitor::{Episode, Presence, TimelineEntry};
pub(crate) use originals::{Generation, Original, Progress};
pub(crate) use read::{Activity, FilterChoices, IndexQuery, SessionNode, StepFilter, Vocabulary};
pub use read::{Body, Filter, Message, Session, Step, ToolCall};
pub(crate) use read::{BriefBody, BriefStep, History};
pub(crate) use read::{CallTiming, StepTimes, TimedStep};
pub(crate) use read::{Cell, Health, Listed, ResultPlace, SessionFile};
pub(crate) use read::{FileEdit, PlacedCall, Workplace};
pub(crate) use read::{KeptFile, Ownership, Passage, Response, SessionLabels, SessionLength, TurnStart};
pub(crate) use repack::Repack;
pub(crate) use replica::{Change, Changes, Mark, RowKind, RowRef, SessionCopy, SessionState, StepCopy};
pub(crate) use rows::{Rows, result_digest};
pub(crate) use scrub::Occurrences;
pub(crate) use transfer::{Catalog, Incoming, OtherArchive, Trust};
pub(crate) use versions::{NewVersion, Yielded};
pub(crate) use words::{is_indexed, is_unspaced};
pub(crate) use write::{IDLE_TIMEOUT, LOCK_TIMEOUT, Origin, Pass, Stored, Writer};

use crate::sys::retry::retry_until;
use crate::sys::sidecar::beside;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// One connection to an archive.
pub(crate) struct Store {
    db: Connection,
    path: PathBuf,
    inode: u64,
    /// Whether the archive has an older format, and is read through temporary views.
    has_temporary_views: std::cell::Cell<bool>,
    /// Whether it holds rows from a server, as `extract.rs` describes.
    is_extract: bool,
}

impl Store {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The archive's random, unique id.
    pub fn id(&self) -> Result<String> {
        self.run(|db| db.one("SELECT id FROM archive", [], |row| row.get(0)))
    }

    /// Changes whenever another connection commits.
    pub fn data_version(&self) -> Result<i64> {
        self.run(|db| db.one("PRAGMA data_version", [], |row| row.get(0)))
    }

    /// The size of the database and its write-ahead log.
    pub fn size(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len()) + self.wal_bytes()
    }

    /// Runs `work`, and adds the archive's path to any error.
    fn run<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.pin_older_format().and_then(|_pinned| work(&self.db)).map_err(|cause| Error::sqlite(&self.path, cause))
    }

    /// Runs `read` in one read transaction, so that its queries see the same state.
    pub fn snapshot<T, E: From<Error>>(
        &self,
        read: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let _pinned = self.pin_older_format().map_err(|cause| Error::sqlite(&self.path, cause))?;
        // Nobody else writes to an extract, and it may be filled meanwhile.
        let open = (self.db.is_autocommit() && !self.is_extract).then(|| self.db.unchecked_transaction()).transpose();
        let _open = open.map_err(|cause| Error::sqlite(&self.path, cause))?;
        read()
    }
}

/// Retries while another process has the archive locked, for at most `limit`.
pub(crate) fn while_busy<T>(limit: Duration, attempt: impl FnMut() -> Result<T>) -> Result<T> {
    retry_until(limit, attempt, |outcome| outcome.as_ref().is_err_and(Error::is_busy))
}

/// Shorthands that use the connection's cache of prepared statements.
trait Cached {
    fn change(&self, sql: &str, params: impl Params) -> rusqlite::Result<usize>;

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T>;

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Vec<T>>;

    fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Option<T>> {
        self.one(sql, params, read).optional()
    }

    fn any(&self, sql: &str, params: impl Params) -> rusqlite::Result<bool> {
        Ok(self.first(sql, params, |_| Ok(()))?.is_some())
    }
}

impl Cached for Connection {
    fn change(&self, sql: &str, params: impl Params) -> rusqlite::Result<usize> {
        self.prepare_cached(sql)?.execute(params)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        self.prepare_cached(sql)?.query_row(params, read)
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Vec<T>> {
        self.prepare_cached(sql)?.query_map(params, read)?.collect()
    }
}
