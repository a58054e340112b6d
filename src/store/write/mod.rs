//! One write transaction. Rows, original bytes, feed events and offsets commit together or not at all.

mod admission;
mod description;
mod finished_turns;
mod forks;
mod order;
mod ownership;
mod section;
mod steps;
mod turns;
mod usage;

use std::collections::BTreeSet;
use std::ops::AddAssign;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, Params, params};
use serde::{Deserialize, Serialize};

pub(crate) use section::Origin;
pub(crate) use turns::IDLE_TIMEOUT;

use super::columns::{EventKind, StepId};
use super::{Cached, Error, Result, SessionId, Store, while_busy};

/// How long to wait out another process's long write, such as a first import.
pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(120);

/// Rolls back when dropped without `commit`.
pub(crate) struct Writer<'a> {
    pub(super) store: &'a Store,
    pub(super) now: Timestamp,
    db: &'a Connection,
    last_seq: i64,
    stored: Stored,
    /// Work that waits for the commit, so that it is done once and sees the whole transaction.
    index_changes: Vec<IndexChange>,
    changed_families: BTreeSet<SessionId>,
    ended_turns: BTreeSet<StepId>,
}

/// How many rows were added or changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub sessions: u64,
    pub messages: u64,
    pub tool_calls: u64,
    /// Results of calls that were stored before them.
    pub late_results: u64,
    pub responses: u64,
}

impl Stored {
    pub fn records(&self) -> u64 {
        self.messages + self.tool_calls + self.late_results + self.responses
    }
}

impl AddAssign for Stored {
    fn add_assign(&mut self, more: Self) {
        self.sessions += more.sessions;
        self.messages += more.messages;
        self.tool_calls += more.tool_calls;
        self.late_results += more.late_results;
        self.responses += more.responses;
    }
}

pub(super) enum IndexChange {
    Add(StepId, String),
    Remove(StepId, String),
}

/// The event that stands for a row, if it has had one, and how many it has had.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct EventRef {
    event: Option<i64>,
    revision: i64,
}

impl Store {
    /// Takes the write lock.
    pub fn write(&self, now: Timestamp) -> Result<Writer<'_>> {
        self.check_in_place()?;
        self.run(|db| db.change("BEGIN IMMEDIATE", []))?;
        let mut writer = Writer {
            store: self,
            now,
            db: &self.db,
            last_seq: 0,
            stored: Stored::default(),
            index_changes: Vec::new(),
            changed_families: BTreeSet::new(),
            ended_turns: BTreeSet::new(),
        };
        self.check_format()?;
        writer.last_seq = self.last_seq()?;
        Ok(writer)
    }

    /// One transaction, which waits for its turn.
    pub fn write_with_retry<T>(&self, work: impl Fn(&mut Writer) -> Result<T>) -> Result<T> {
        while_busy(LOCK_TIMEOUT, || {
            let mut writer = self.write(Timestamp::now())?;
            let done = work(&mut writer)?;
            writer.commit().map(|_| done)
        })
    }

    /// The newest entry of the journal; 0 if it is empty.
    pub fn last_seq(&self) -> Result<i64> {
        self.run(|db| db.one("SELECT coalesce(max(seq), 0) FROM journal", [], |row| row.get(0)))
    }
}

impl<'a> Writer<'a> {
    pub fn commit(mut self) -> Result<Stored> {
        self.with(|writer, db| {
            for family in std::mem::take(&mut writer.changed_families) {
                writer.settle_ownership(family, &[])?;
            }
            writer.announce_ended_turns()?;
            writer.update_index()?;
            db.change("COMMIT", [])?;
            Ok(writer.stored)
        })
    }

    pub(super) fn with<T>(&mut self, work: impl FnOnce(&mut Self, &'a Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(self, self.db).map_err(|cause| Error::sqlite(&self.store.path, cause))
    }

    pub(super) fn change(&self, sql: &str, params: impl Params) -> Result<()> {
        self.store.run(|db| db.change(sql, params).map(drop))
    }

    /// Notes that a row changed. That is a feed event only if the row's `event` is set to the result.
    pub(super) fn journal(&mut self, kind: EventKind, session: SessionId, subject: i64) -> rusqlite::Result<i64> {
        self.last_seq += 1;
        self.db.change(
            "INSERT INTO journal (seq, kind, session, subject) VALUES (?, ?, ?, ?)",
            params![self.last_seq, kind, session, subject],
        )?;
        Ok(self.last_seq)
    }

    /// Adds a feed event that stands for no row, and so carries its own content.
    pub(super) fn add_event(
        &mut self,
        kind: EventKind,
        session: Option<SessionId>,
        body: &impl Serialize,
    ) -> rusqlite::Result<i64> {
        self.last_seq += 1;
        self.db.change(
            "INSERT INTO journal (seq, kind, session, body) VALUES (?, ?, ?, ?)",
            params![self.last_seq, kind, session, to_json(body)?],
        )?;
        Ok(self.last_seq)
    }

    fn announce(
        &mut self,
        kind: EventKind,
        session: SessionId,
        subject: i64,
        before: EventRef,
    ) -> rusqlite::Result<EventRef> {
        Ok(EventRef { event: Some(self.journal(kind, session, subject)?), revision: before.revision + 1 })
    }

    /// Takes a session's steps out of the full-text index, one at a time.
    pub(super) fn unindex(&mut self, session: SessionId) -> rusqlite::Result<()> {
        let mut statement = self.db.prepare_cached(
            "SELECT id, role, text FROM steps WHERE session = ? AND position > 0 AND NOT declared_copy ORDER BY id",
        )?;
        let mut rows = statement.query([session])?;
        while let Some(row) = rows.next()? {
            if let Some(words) = super::words::of_step(row.get(1)?, row.get_ref(2)?.as_str()?) {
                self.index_changes.push(IndexChange::Remove(row.get(0)?, words.into_owned()));
                self.update_index()?;
            }
        }
        Ok(())
    }

    /// FTS5 writes out a segment at every savepoint, which many statements open by themselves.
    /// Feeding it all at once, last, makes one segment a transaction.
    fn update_index(&mut self) -> rusqlite::Result<()> {
        for change in self.index_changes.drain(..) {
            match change {
                IndexChange::Add(step, words) => {
                    self.db.change("INSERT INTO words (rowid, text) VALUES (?, ?)", params![step, words])
                }
                IndexChange::Remove(step, words) => self
                    .db
                    .change("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)", params![step, words]),
            }?;
        }
        Ok(())
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        // SQLite has already rolled back after some failures, a full disk among them.
        if !self.db.is_autocommit()
            && let Err(error) = self.db.execute_batch("ROLLBACK")
        {
            tracing::warn!("{}: could not roll back: {error}", self.store.path.display());
        }
    }
}

pub(super) fn to_json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}
