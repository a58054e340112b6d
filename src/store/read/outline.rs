//! Reads the shape of a session: its turns, and its steps without the bulky parts.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use jiff::Timestamp;
use rusqlite::params;

use crate::model::{CallKind, CallStatus, Ending, Role};
use crate::store::columns::time_in;
use crate::store::{Cached, Result, SessionId, Store};

/// A step that is neither thinking nor injected text, without a call's input and result.
pub(crate) struct BriefStep {
    pub position: u64,
    pub turn: Option<u64>,
    pub at: Option<Timestamp>,
    pub inherited: bool,
    pub withdrawn: bool,
    pub body: BriefBody,
}

pub(crate) enum BriefBody {
    Message { role: Role, text: String },
    Call { kind: CallKind, status: CallStatus, target: Option<String> },
}

impl Store {
    pub fn brief_steps(&self, session: SessionId, positions: RangeInclusive<u64>) -> Result<Vec<BriefStep>> {
        let sql = "SELECT position, turn, at, inherited, withdrawn, role, iif(role ISNULL, target, text), kind, status FROM steps
                   WHERE session = ? AND position BETWEEN ? AND ? AND (kind NOTNULL OR role NOT IN ('thinking', 'system'))
                   ORDER BY position";
        self.run(|db| {
            db.all(sql, params![session, positions.start(), positions.end()], |row| {
                let body = match row.get(5)? {
                    Some(role) => BriefBody::Message { role, text: row.get(6)? },
                    None => BriefBody::Call {
                        kind: row.get(7)?,
                        status: row.get::<_, Option<_>>(8)?.unwrap_or(CallStatus::Pending),
                        target: row.get(6)?,
                    },
                };
                let (inherited, withdrawn) = (row.get(3)?, row.get(4)?);
                Ok(BriefStep {
                    position: row.get(0)?,
                    turn: row.get(1)?,
                    at: time_in(row, 2)?,
                    inherited,
                    withdrawn,
                    body,
                })
            })
        })
    }

    /// How each finished turn ended, by its number.
    pub fn turn_endings(&self, session: SessionId) -> Result<HashMap<u64, Ending>> {
        let sql = "SELECT number, ending FROM turns WHERE session = ? AND ending NOTNULL";
        Ok(self.run(|db| db.all(sql, [session], |row| row.try_into()))?.into_iter().collect())
    }

    pub fn last_turn(&self, session: SessionId) -> Result<u64> {
        self.run(|db| {
            db.one("SELECT coalesce(max(number), 0) FROM turns WHERE session = ?", [session], |row| row.get(0))
        })
    }

    /// The position of the prompt that opens a turn.
    pub fn turn_start(&self, session: SessionId, turn: u64) -> Result<Option<u64>> {
        let sql = "SELECT m.position FROM turns t JOIN steps m ON m.id = t.id WHERE t.session = ? AND t.number = ?";
        self.run(|db| db.first(sql, params![session, turn], |row| row.get(0)))
    }

    /// The position of the prompt that opens the turn of this step.
    pub fn start_of_turn_at(&self, session: SessionId, position: u64) -> Result<Option<u64>> {
        let sql = "SELECT turn FROM steps WHERE session = ? AND position = ?";
        let turn: Option<Option<u64>> = self.run(|db| db.first(sql, params![session, position], |row| row.get(0)))?;
        turn.flatten().map_or(Ok(None), |turn| self.turn_start(session, turn))
    }

    pub fn failure_from(&self, session: SessionId, position: u64, is_forward: bool) -> Result<Option<u64>> {
        let (side, order) = if is_forward { (">", "ASC") } else { ("<", "DESC") };
        let sql = format!(
            "SELECT position FROM steps WHERE session = ? AND position {side} ? AND position > 0
             AND status IN ('error', 'denied', 'cancelled') ORDER BY position {order} LIMIT 1"
        );
        self.run(|db| db.first(&sql, params![session, position.min(i64::MAX as u64)], |row| row.get(0)))
    }

    /// How the last turn ended. `None` while it is open, or if there is none.
    pub fn last_ending(&self, session: SessionId) -> Result<Option<Ending>> {
        let sql = "SELECT ending FROM turns WHERE session = ? ORDER BY number DESC LIMIT 1";
        Ok(self.run(|db| db.first(sql, [session], |row| row.get(0)))?.flatten())
    }

    /// The position and turn of the first step that was written at or after a time.
    pub fn first_step_from(&self, session: SessionId, time: Timestamp) -> Result<Option<(u64, Option<u64>)>> {
        let sql = "SELECT position, turn FROM steps WHERE session = ? AND position > 0 AND at >= ? AND NOT inherited
                   ORDER BY position LIMIT 1";
        self.run(|db| db.first(sql, params![session, time.as_millisecond()], |row| row.try_into()))
    }

    /// When a session and its subagents wrote each step and received each result, in order.
    pub fn activity_times(&self, session: SessionId) -> Result<Vec<Timestamp>> {
        let (sql, mut times) = ("SELECT at, result_at FROM steps WHERE session = ? AND NOT inherited", Vec::new());
        for member in self.session_tree(session)? {
            let pairs = self.run(|db| db.all(sql, [member], |row| Ok([time_in(row, 0)?, time_in(row, 1)?])))?;
            times.extend(pairs.into_iter().flatten().flatten());
        }
        times.sort_unstable();
        Ok(times)
    }

    /// A session, and then its subagents at any depth.
    pub fn session_tree(&self, session: SessionId) -> Result<Vec<SessionId>> {
        let sql = "WITH RECURSIVE tree (id) AS (SELECT ? UNION SELECT s.id FROM tree JOIN session_rows s ON s.parent = tree.id)
                   SELECT id FROM tree";
        self.run(|db| db.all(sql, [session], |row| row.get(0)))
    }

    /// The position of the last compaction that was not undone.
    pub fn last_compaction(&self, session: SessionId) -> Result<Option<u64>> {
        let sql = "SELECT max(position) FROM steps WHERE session = ? AND is_compaction AND NOT withdrawn";
        self.run(|db| db.one(sql, [session], |row| row.get(0)))
    }
}
