//! The waste monitor's queries and tables: live sessions, timelines and alerts.

use jiff::Timestamp;
use rusqlite::params;
use rusqlite::types::Type;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{EventKind, millis, time_in};
use super::write::to_json;
use super::{Cached, Result, SessionId, Store, Writer};
use crate::model::{Digest, serialize_time};

/// Something that happened while a monitor ran.
#[derive(Debug, Serialize)]
pub(crate) struct TimelineEntry<E> {
    /// Milliseconds since the monitor started.
    pub at_ms: u64,
    #[serde(serialize_with = "serialize_time")]
    pub timestamp: Timestamp,
    #[serde(flatten)]
    pub event: E,
}

/// One continuous occurrence of an alert condition. Each raises one alert event.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Episode {
    pub topic: Digest,
    /// The position at which it began.
    pub from: u64,
    /// The last position that it is known to cover.
    pub to: u64,
}

pub(crate) struct Presence {
    pub on_disk: bool,
    /// The last write to its transcript, or to a subagent's.
    pub written_at: Option<Timestamp>,
}

impl Store {
    /// The sessions that changed after the seq `after`, whose file was written since `written_since`, and whose
    /// latest record is dated since `dated_since`.
    pub fn live_sessions(
        &self,
        after: i64,
        written_since: Timestamp,
        dated_since: Timestamp,
    ) -> Result<Vec<(SessionId, String)>> {
        let sql =
            "SELECT id, public_id FROM session_rows WHERE id IN (SELECT session FROM journal WHERE seq > ? AND body IS NULL AND NOT imported)
                   AND visible AND written_at >= ? AND coalesce(updated_at, written_at) >= ?";
        self.run(|db| db.all(sql, params![after, millis(written_since), millis(dated_since)], |row| row.try_into()))
    }

    /// `None` if the session was forgotten.
    pub fn presence(&self, session: SessionId) -> Result<Option<Presence>> {
        let sql =
            "SELECT v.on_disk, (SELECT max(coalesce(written_at, updated_at)) FROM session_rows WHERE id = ?1 OR parent = ?1)
                   FROM session_rows s JOIN sessions v ON v.id = s.public_id WHERE s.id = ?1";
        self.run(|db| {
            db.first(sql, [session], |row| Ok(Presence { on_disk: row.get(0)?, written_at: time_in(row, 1)? }))
        })
    }

    /// The prompts, commands and tasks after a position.
    pub fn prompts_after(&self, session: SessionId, position: u64) -> Result<Vec<(u64, String)>> {
        let sql = "SELECT position, text FROM steps WHERE session = ? AND position > ?
                   AND role IN ('user', 'command', 'task') AND NOT inherited ORDER BY position";
        self.run(|db| db.all(sql, params![session, position], |row| row.try_into()))
    }

    /// The entries of the session's latest monitor run, or with `all` of every run.
    pub fn timeline<E: DeserializeOwned>(&self, session: SessionId, all: bool) -> Result<Vec<TimelineEntry<E>>> {
        let sql = "SELECT at_ms, at, event FROM timeline WHERE session = ?1
                   AND (?2 OR began_at = (SELECT max(began_at) FROM timeline WHERE session = ?1)) ORDER BY began_at, at_ms, id";
        self.run(|db| {
            db.all(sql, params![session, all], |row| {
                let event = serde_json::from_str(row.get_ref(2)?.as_str()?)
                    .map_err(|error| rusqlite::Error::FromSqlConversionFailure(2, Type::Text, error.into()))?;
                Ok(TimelineEntry { at_ms: row.get(0)?, timestamp: time_in(row, 1)?.unwrap_or_default(), event })
            })
        })
    }

    pub fn has_alerted(&self, session: SessionId, episode: Episode) -> Result<bool> {
        let sql = "SELECT 1 FROM alerted WHERE session = ? AND topic = ? AND position >= ?";
        self.run(|db| db.any(sql, params![session, episode.topic, episode.from]))
    }
}

impl Writer<'_> {
    pub fn add_to_timeline(
        &mut self,
        session: SessionId,
        began_at: Timestamp,
        entry: &TimelineEntry<impl Serialize>,
    ) -> Result<()> {
        let sql = "INSERT INTO timeline (session, began_at, at_ms, at, event) VALUES (?, ?, ?, ?, ?)";
        self.with(|_, db| {
            db.change(
                sql,
                params![session, millis(began_at), entry.at_ms, millis(entry.timestamp), to_json(&entry.event)?],
            )
            .map(drop)
        })
    }

    /// Adds an `alert` event, unless this or another process has done so for the episode.
    pub fn alert(&mut self, session: SessionId, episode: Episode, content: &impl Serialize) -> Result<()> {
        #[derive(Serialize)]
        struct Dated<T> {
            at: i64,
            #[serde(flatten)]
            content: T,
        }

        if self.store.has_alerted(session, episode)? {
            return Ok(());
        }
        self.change("INSERT OR REPLACE INTO alerted VALUES (?, ?, ?)", params![session, episode.topic, episode.to])?;
        let body = Dated { at: self.now.as_millisecond(), content };
        self.with(|writer, _| writer.add_event(EventKind::Alert, Some(session), &body).map(drop))
    }
}
