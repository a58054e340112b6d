//! Reads a session's rows one at a time. Responses are read through the ledger, which prices them.

use jiff::Timestamp;
use rusqlite::{Row, params};

use crate::model::{CallKind, CallStatus, Digest, Ending, Role};
use crate::store::columns::time_in;
use crate::store::{Cached, Result, Session, SessionId, Store};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum RowKind {
    Session,
    Step,
    Response,
}

/// Names a row within its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowRef {
    pub kind: RowKind,
    pub key: i64,
}

impl RowRef {
    /// The session's own row.
    pub const SESSION: Self = Self { kind: RowKind::Session, key: 0 };
}

pub(crate) struct SessionCopy {
    pub session: Session,
    pub active_at: Option<Timestamp>,
    pub last_position: u64,
    pub machine_name: Option<String>,
    pub folder_name: Option<String>,
    pub repository: Option<String>,
    pub forked_from: Option<String>,
    pub prompts: u64,
    pub calls: u64,
    /// One for each turn. An open turn has none.
    pub endings: Vec<Option<Ending>>,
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
    pub result_at: Option<Timestamp>,
    pub inherited: bool,
    pub is_compaction: bool,
    /// The offset of its line.
    pub offset: Option<i64>,
    /// The response that made the call.
    pub response: Option<Digest>,
    /// What the result says of the call's edit, if anything.
    pub is_new_file: Option<bool>,
    pub lines_added: Option<i64>,
    pub lines_removed: Option<i64>,
}

impl StepCopy {
    const QUERY: &str = "SELECT m.position, m.turn, m.at, m.withdrawn, m.role, m.model, m.text, m.kind, m.call_id, m.name, m.target,
        iif(m.kind IS NULL, NULL, coalesce(m.status, 'pending')), m.exit_code, m.result, m.result_bytes, m.result_at, m.inherited,
        m.is_compaction, m.start, m.response, r.is_new_file, r.added, r.removed
        FROM session_rows s JOIN steps m ON m.session = s.id LEFT JOIN edit_results r ON r.step = m.id
        WHERE s.public_id = ? AND m.key = ? AND m.position > 0";

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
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
            result_at: time_in(row, 15)?,
            inherited: row.get(16)?,
            is_compaction: row.get(17)?,
            offset: row.get(18)?,
            response: row.get(19)?,
            is_new_file: row.get(20)?,
            lines_added: row.get(21)?,
            lines_removed: row.get(22)?,
        })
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

    pub fn row_and_agent(&self, session: &str) -> Result<Option<(SessionId, String)>> {
        self.run(|db| {
            db.first("SELECT id, agent FROM session_rows WHERE public_id = ?", [session], |row| row.try_into())
        })
    }

    pub fn copy_step(&self, session: &str, key: i64) -> Result<Option<StepCopy>> {
        self.run(|db| db.first(StepCopy::QUERY, params![session, key], StepCopy::from_row))
    }

    /// Call it within a snapshot.
    pub fn copy_session(&self, id: &str) -> Result<Option<SessionCopy>> {
        let Some((row, _)) = self.row_and_agent(id)? else { return Ok(None) };
        let Some(session) = self.session(row)? else { return Ok(None) };
        let (forked_from, (prompts, calls)) = (self.fork_source(&session)?, self.prompts_and_calls(row)?);
        let sql =
            "SELECT active_at, last_position, machine_name, folder_name, repository FROM session_rows WHERE id = ?";
        self.run(|db| {
            let endings =
                db.all("SELECT ending FROM turns WHERE session = ? ORDER BY number", [row], |row| row.get(0))?;
            db.first(sql, [row], |row| {
                Ok(SessionCopy {
                    session,
                    active_at: time_in(row, 0)?,
                    last_position: row.get(1)?,
                    machine_name: row.get(2)?,
                    folder_name: row.get(3)?,
                    repository: row.get(4)?,
                    forked_from,
                    prompts,
                    calls,
                    endings,
                })
            })
        })
    }
}
