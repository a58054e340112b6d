//! One write transaction. Rows, original bytes, feed events and offsets commit together or not at all.

mod activity;
mod attention;
mod defaults;
mod document;
mod edits;
mod exclusions;
mod fallback;
mod finished_turns;
mod forks;
mod metadata;
mod older_version;
mod order;
mod ownership;
mod projects;
mod replaced;
mod repository;
mod retraction;
mod reuse;
mod session;
mod steps;
mod turns;
mod unreadable;
mod usage;

use std::collections::{BTreeSet, HashMap};
use std::ops::AddAssign;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, Params, params};
use serde::{Deserialize, Serialize};

pub(super) use activity::CLOCK_TOLERANCE_MS;
pub(super) use edits::{AppliedRow, EditRow, insert_edit};
pub(super) use metadata::PlaceRank;
pub(super) use repository::ON_DISK as REPOSITORY_ON_DISK;
pub(super) use session::find_or_create_session;
pub(crate) use session::{Origin, Pass};
pub(crate) use turns::IDLE_TIMEOUT;
pub(super) use turns::opens_turn;

use super::columns::{EventKind, StepId};
use super::{Cached, Error, Result, SessionId, Store, while_busy};
use crate::model::ProjectNames;

/// How long to wait for another process's long write, such as a first import.
pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(120);

/// Rolls back when dropped without `commit`.
pub(crate) struct Writer<'a> {
    pub(super) store: &'a Store,
    pub(super) now: Timestamp,
    db: &'a Connection,
    last_seq: i64,
    /// The ids for the next step and the next response, once they have been looked up.
    next_ids: Option<(i64, i64)>,
    has_scrub_rules: bool,
    stored: Stored,
    /// What is being written came from another archive.
    pub(super) is_importing: bool,
    /// Read from the archive at first use.
    project_names: Option<ProjectNames>,
    /// This and the next two fields are work deferred to the commit, so that it runs once and sees the whole
    /// transaction.
    pub(super) index_changes: Vec<IndexChange>,
    changed_families: BTreeSet<SessionId>,
    ended_turns: BTreeSet<StepId>,
    /// For each family, how many more keys this transaction may look up in all its members.
    lookups_left: HashMap<SessionId, u64>,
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
    Remove(StepId),
}

/// The seq of a row's current event, if any, and its revision.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct EventRef {
    event: Option<i64>,
    revision: i64,
}

impl Store {
    /// Takes the write lock.
    pub fn write(&self, now: Timestamp) -> Result<Writer<'_>> {
        self.check_not_replaced()?;
        self.run(|db| db.change("BEGIN IMMEDIATE", []))?;
        let mut writer = Writer {
            store: self,
            now,
            db: &self.db,
            last_seq: 0,
            next_ids: None,
            has_scrub_rules: false,
            stored: Stored::default(),
            is_importing: false,
            project_names: None,
            index_changes: Vec::new(),
            changed_families: BTreeSet::new(),
            ended_turns: BTreeSet::new(),
            lookups_left: HashMap::new(),
        };
        self.check_format()?;
        writer.last_seq = self.last_seq()?;
        writer.has_scrub_rules = self.run(|db| db.any("SELECT 1 FROM scrub_rules", []))?;
        Ok(writer)
    }

    /// Runs `work` in one transaction, retrying while another process holds the write lock.
    pub fn write_with_retry<T>(&self, work: impl Fn(&mut Writer) -> Result<T>) -> Result<T> {
        while_busy(LOCK_TIMEOUT, || {
            let mut writer = self.write(Timestamp::now())?;
            let done = work(&mut writer)?;
            writer.commit().map(|_| done)
        })
    }

    /// The seq of the newest journal entry, or 0 if there is none.
    pub fn last_seq(&self) -> Result<i64> {
        self.run(|db| db.one("SELECT coalesce(max(seq), 0) FROM journal", [], |row| row.get(0)))
    }
}

impl<'a> Writer<'a> {
    pub fn commit(mut self) -> Result<Stored> {
        self.with(|writer, db| {
            for family in std::mem::take(&mut writer.changed_families) {
                writer.resolve_ownership(family, &BTreeSet::new())?;
            }
            writer.emit_ended_turns()?;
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

    fn new_step_id(&mut self) -> rusqlite::Result<i64> {
        self.next_ids().map(|(next, _)| std::mem::replace(next, *next + 1))
    }

    fn new_response_id(&mut self) -> rusqlite::Result<i64> {
        self.next_ids().map(|(_, next)| std::mem::replace(next, *next + 1))
    }

    fn next_ids(&mut self) -> rusqlite::Result<&mut (i64, i64)> {
        let look_up = || self.db.one("SELECT step, response FROM next_ids", [], |row| row.try_into());
        let ids = self.next_ids.map_or_else(look_up, Ok)?;
        Ok(self.next_ids.insert(ids))
    }

    /// Adds a journal entry for a changed row. It is a feed event only if the row's `event` is set to the
    /// returned seq.
    pub(super) fn journal(&mut self, kind: EventKind, session: SessionId, subject: i64) -> rusqlite::Result<i64> {
        self.last_seq += 1;
        self.db.change(
            "INSERT INTO journal (seq, kind, session, subject, imported) VALUES (?, ?, ?, ?, ?)",
            params![self.last_seq, kind, session, subject, self.is_importing],
        )?;
        Ok(self.last_seq)
    }

    /// Adds a feed event that has no row, and so stores its content in the journal.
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

    fn emit(
        &mut self,
        kind: EventKind,
        session: SessionId,
        subject: i64,
        before: EventRef,
    ) -> rusqlite::Result<EventRef> {
        Ok(EventRef { event: Some(self.journal(kind, session, subject)?), revision: before.revision + 1 })
    }

    /// Applies the deferred index changes together, which creates one segment per transaction. FTS5 flushes a
    /// segment at every savepoint, and many statements open one implicitly.
    fn update_index(&mut self) -> rusqlite::Result<()> {
        for change in self.index_changes.drain(..) {
            match change {
                IndexChange::Add(step, words) => {
                    self.db.change("INSERT INTO words (rowid, text) VALUES (?, ?)", params![step, words])
                }
                IndexChange::Remove(step) => self.db.change("DELETE FROM words WHERE rowid = ?", [step]),
            }?;
        }
        Ok(())
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        // SQLite rolls back by itself after some failures, such as a full disk.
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
