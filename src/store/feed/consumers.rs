//! The durable cursors of named consumers.

use jiff::Timestamp;
use rusqlite::{Row, params};

use super::Selection;
use crate::store::columns::{millis, time_in};
use crate::store::write::to_json;
use crate::store::{Cached, Result, Store, Writer};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Consumer {
    pub name: String,
    /// Every event up to this seq has been delivered or skipped.
    pub cursor: i64,
    /// The daemon created this consumer for a hook, and removes it with that hook.
    pub is_hook: bool,
    /// Events that happened before this time are skipped, even if they are stored later.
    pub since: Option<Timestamp>,
    /// The selection of the consumer's last run.
    pub selection: Selection,
    pub delivered: u64,
    pub delivered_at: Option<Timestamp>,
    /// Why the event after the cursor was not delivered.
    pub failure: Option<String>,
}

/// Says that another program has read a session: up to a time, or else all that is stored now.
pub(crate) struct SeenMark {
    pub session_id: String,
    pub up_to: Option<Timestamp>,
}

const SELECT: &str = "SELECT name, cursor, hook, since, selection, delivered, delivered_at, failure FROM consumers";

impl Consumer {
    pub fn new(name: &str, cursor: i64) -> Self {
        Self { name: name.to_owned(), cursor, ..Self::default() }
    }

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            name: row.get(0)?,
            cursor: row.get(1)?,
            is_hook: row.get(2)?,
            since: time_in(row, 3)?,
            // A newer wakelog may have saved a kind that this one does not know.
            selection: serde_json::from_str(row.get_ref(4)?.as_str()?).unwrap_or_default(),
            delivered: row.get(5)?,
            delivered_at: time_in(row, 6)?,
            failure: row.get(7)?,
        })
    }
}

impl Store {
    pub fn consumers(&self) -> Result<Vec<Consumer>> {
        self.run(|db| db.all(&format!("{SELECT} ORDER BY name"), [], Consumer::from_row))
    }

    pub fn consumer(&self, name: &str) -> Result<Option<Consumer>> {
        self.run(|db| db.first(&format!("{SELECT} WHERE name = ?"), [name], Consumer::from_row))
    }
}

impl Writer<'_> {
    pub fn save_consumer(&self, consumer: &Consumer) -> Result<()> {
        let Consumer { name, cursor, is_hook, since, selection, delivered, delivered_at, failure } = consumer;
        let selection = self.store.run(|_| to_json(selection))?;
        self.change(
            "INSERT OR REPLACE INTO consumers (name, cursor, hook, since, selection, delivered, delivered_at, failure)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![name, cursor, is_hook, millis(*since), selection, delivered, millis(*delivered_at), failure],
        )
    }

    /// Removes a consumer and its marks.
    pub fn remove_consumer(&self, name: &str) -> Result<()> {
        self.change("DELETE FROM marks WHERE consumer = ?", [name])?;
        self.change("DELETE FROM consumers WHERE name = ?", [name])
    }

    /// Makes a consumer skip the part of a session that it has seen. Returns whether the session is stored.
    pub fn mark_seen(&self, consumer: &str, SeenMark { session_id, up_to }: &SeenMark) -> Result<bool> {
        let sql = "SELECT written_at FROM session_rows WHERE visible AND public_id = ?1
                   UNION ALL SELECT written_at FROM session_rows WHERE visible AND native_id = ?1";
        let written_at = self.store.run(|db| db.first(sql, [session_id], |row| time_in(row, 0)))?;
        // If the file has not been written since `up_to`, everything stored so far was seen, so the mark
        // records the last seq. Unlike a time, a seq also separates records that have no time or share a
        // second.
        let is_all_seen = written_at.is_some_and(|at| up_to.is_none() || at <= *up_to);
        let seq = if is_all_seen { self.store.last_seq()? } else { 0 };
        self.change(
            "INSERT OR REPLACE INTO marks (consumer, session_id, at, seq) VALUES (?, ?, ?, ?)",
            params![consumer, session_id, millis(*up_to), seq],
        )?;
        Ok(written_at.is_some())
    }
}
