//! Reads a session's rows one at a time. Inherited rows are skipped, because they are copied with their owner.

use jiff::Timestamp;
use rusqlite::{Row, params};

use crate::model::{CallKind, CallStatus, Role};
use crate::store::columns::time_in;
use crate::store::{Cached, Result, Session, SessionId, Store};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum RowKind {
    Session,
    Step,
    Response,
}

/// Names a row within its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RowRef {
    pub kind: RowKind,
    pub key: i64,
}

impl RowRef {
    /// The session's own row.
    pub const SESSION: Self = Self { kind: RowKind::Session, key: 0 };
}

pub(crate) enum RowCopy {
    Session(Session),
    Step(StepCopy),
    Response(ResponseCopy),
}

/// A message, which has a role, or a call, which has a kind.
pub(crate) struct StepCopy {
    pub position: i64,
    pub turn: Option<i64>,
    pub at: Option<Timestamp>,
    pub withdrawn: bool,
    pub role: Option<Role>,
    pub model: Option<String>,
    /// Prose, or a call's input as JSON.
    pub text: String,
    pub kind: Option<CallKind>,
    pub call_id: Option<String>,
    pub name: Option<String>,
    pub target: Option<String>,
    pub status: Option<CallStatus>,
    pub exit_code: Option<i64>,
    pub result: Option<String>,
    pub result_bytes: Option<i64>,
}

pub(crate) struct ResponseCopy {
    pub at: Option<Timestamp>,
    pub model: Option<String>,
    pub input: Option<i64>,
    pub output: Option<i64>,
    pub cache_read: Option<i64>,
    pub cache_write: Option<i64>,
    pub cache_write_1h: Option<i64>,
    pub partial: bool,
}

impl StepCopy {
    const QUERY: &str = "SELECT m.position, m.turn, m.at, m.withdrawn, m.role, m.model, m.text, m.kind, m.call_id, m.name, m.target,
        iif(m.kind IS NULL, NULL, coalesce(m.status, 'pending')), m.exit_code, m.result, m.result_bytes
        FROM session_rows s JOIN steps m ON m.session = s.id WHERE s.public_id = ? AND m.key = ? AND m.position > 0 AND NOT m.inherited";

    fn from_row(row: &Row) -> rusqlite::Result<RowCopy> {
        Ok(RowCopy::Step(Self {
            position: row.get(0)?,
            turn: row.get(1)?,
            at: time_in(row, 2)?,
            withdrawn: row.get(3)?,
            role: row.get(4)?,
            model: row.get(5)?,
            text: row.get(6)?,
            kind: row.get(7)?,
            call_id: row.get(8)?,
            name: row.get(9)?,
            target: row.get(10)?,
            status: row.get(11)?,
            exit_code: row.get(12)?,
            result: row.get(13)?,
            result_bytes: row.get(14)?,
        }))
    }
}

impl ResponseCopy {
    const QUERY: &str =
        "SELECT r.at, r.model, r.input, r.output, r.cache_read, r.cache_write, r.cache_write_1h, r.partial
        FROM session_rows s JOIN responses r ON r.session = s.id WHERE s.public_id = ? AND r.key = ? AND NOT r.inherited";

    fn from_row(row: &Row) -> rusqlite::Result<RowCopy> {
        Ok(RowCopy::Response(Self {
            at: time_in(row, 0)?,
            model: row.get(1)?,
            input: row.get(2)?,
            output: row.get(3)?,
            cache_read: row.get(4)?,
            cache_write: row.get(5)?,
            cache_write_1h: row.get(6)?,
            partial: row.get(7)?,
        }))
    }
}

impl Store {
    /// Every row of a session, inherited or not, in rowid order.
    pub fn rows_of(&self, session: &str) -> Result<Vec<RowRef>> {
        let mut rows = vec![RowRef::SESSION];
        for (kind, table) in [(RowKind::Step, "steps"), (RowKind::Response, "responses")] {
            let sql = format!(
                "SELECT t.key FROM session_rows s JOIN {table} t ON t.session = s.id WHERE s.public_id = ? ORDER BY t.id"
            );
            rows.extend(self.run(|db| db.all(&sql, [session], |row| Ok(RowRef { kind, key: row.get(0)? })))?);
        }
        Ok(rows)
    }

    /// `None` if the row is gone or inherited.
    pub fn copy_row(&self, session: &str, row: RowRef) -> Result<Option<RowCopy>> {
        let named = params![session, row.key];
        match row.kind {
            RowKind::Step => self.run(|db| db.first(StepCopy::QUERY, named, StepCopy::from_row)),
            RowKind::Response => self.run(|db| db.first(ResponseCopy::QUERY, named, ResponseCopy::from_row)),
            RowKind::Session => self.snapshot(|| {
                let sql = "SELECT id FROM session_rows WHERE public_id = ?";
                match self.run(|db| db.first(sql, [session], |row| row.get::<_, SessionId>(0)))? {
                    Some(id) => Ok(self.session(id)?.map(RowCopy::Session)),
                    None => Ok(None),
                }
            }),
        }
    }
}
