//! Reading a session's messages and tool calls.

use std::ops::RangeInclusive;
use std::time::SystemTime;

use jiff::Timestamp;
use rusqlite::types::Type;
use rusqlite::{Row, params};
use serde::Serialize;
use serde_json::value::RawValue;

use super::Session;
use crate::model::{CallKind, CallStatus, Digest, FileDiff, Json, Role, serialize_time};
use crate::store::columns::time_in;
use crate::store::{Cached, OriginalId, Result, SessionId, Store};

/// A message or a tool call, in its place in a session.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// One order across the session's messages and calls, from 1. It may be renumbered.
    pub position: u64,
    /// Counted from 1; `None` before the first prompt.
    pub turn: Option<u64>,
    #[serde(serialize_with = "serialize_time")]
    pub(crate) at: Option<Timestamp>,
    /// A copy of another session's record.
    pub inherited: bool,
    /// Reverted by an undo.
    pub withdrawn: bool,
    /// The message or the tool call.
    #[serde(flatten)]
    pub body: Body,
}

/// What a step holds.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Body {
    /// A piece of prose.
    Message(Message),
    /// A call with its result.
    ToolCall(ToolCall),
}

/// A piece of prose.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Message {
    /// Who wrote the message.
    pub role: Role,
    /// The model that wrote the message.
    pub model: Option<String>,
    /// The full text.
    pub text: String,
    /// The model lost its earlier context here.
    #[serde(rename = "compaction", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_compaction: bool,
}

/// A tool call with its result.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The agent's id for the call.
    pub call_id: Option<String>,
    /// The agent's name for the tool.
    pub name: String,
    /// What the tool does.
    #[serde(rename = "tool_kind")]
    pub kind: CallKind,
    /// The command, path, query or address that the call is about.
    pub target: Option<String>,
    pub(crate) input: Box<RawValue>,
    /// The outcome of the call.
    pub status: CallStatus,
    /// A command's exit code, where the agent records it.
    pub exit_code: Option<i64>,
    /// The result, or the two ends of a long one.
    pub result: Option<String>,
    /// The length of the whole result.
    pub result_bytes: Option<u64>,
    #[serde(skip)]
    pub(crate) result_place: Option<ResultPlace>,
    /// What an editing tool's input says, if a reader has asked for that.
    #[serde(skip)]
    pub(crate) diffs: Vec<FileDiff>,
}

impl ToolCall {
    /// Its input as JSON. Free text is a JSON string.
    pub fn input(&self) -> &str {
        self.input.get()
    }

    pub(crate) fn parsed_input(&self) -> Json {
        serde_json::from_str(self.input()).unwrap_or_default()
    }

    /// What the call asks the person, a line for each question, in the shape that agents share.
    pub(crate) fn question(&self) -> Option<String> {
        let input = self.parsed_input();
        let listed = input.get("questions").items().into_iter().flatten().filter_map(|it| it.get("question").as_str());
        let listed = listed.map(String::from).reduce(|all, next| all + "\n" + &next);
        listed.or_else(|| input.get("question").as_str().map(String::from))
    }
}

/// The line or document that holds a whole result.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ResultPlace {
    pub original: OriginalId,
    pub start: u64,
    pub digest: Digest,
}

impl Step {
    /// When it was written.
    pub fn at(&self) -> Option<SystemTime> {
        self.at?.try_into().ok()
    }

    /// The columns of `steps m` that `from_row` reads.
    pub(in crate::store) const COLUMNS: &str = "m.position, m.turn, m.at, m.inherited, m.withdrawn, m.role, m.model, m.text, m.call_id, m.name,
        m.kind, m.target, m.status, m.exit_code, m.result, m.result_bytes, m.result_original, m.result_start, m.result_digest,
        m.is_compaction";

    /// Reads `COLUMNS`, which must come first.
    pub(in crate::store) fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let place = |original| -> rusqlite::Result<_> {
            Ok(ResultPlace { original, start: row.get(17)?, digest: row.get(18)? })
        };
        let body = match row.get(5)? {
            Some(role) => {
                Body::Message(Message { role, model: row.get(6)?, text: row.get(7)?, is_compaction: row.get(19)? })
            }
            None => Body::ToolCall(ToolCall {
                input: RawValue::from_string(row.get(7)?)
                    .map_err(|error| rusqlite::Error::FromSqlConversionFailure(7, Type::Text, error.into()))?,
                call_id: row.get(8)?,
                name: row.get(9)?,
                kind: row.get(10)?,
                target: row.get(11)?,
                status: row.get::<_, Option<_>>(12)?.unwrap_or(CallStatus::Pending),
                exit_code: row.get(13)?,
                result: row.get(14)?,
                result_bytes: row.get(15)?,
                result_place: row.get::<_, Option<OriginalId>>(16)?.map(place).transpose()?,
                diffs: Vec::new(),
            }),
        };
        Ok(Self {
            position: row.get(0)?,
            turn: row.get(1)?,
            at: time_in(row, 2)?,
            inherited: row.get(3)?,
            withdrawn: row.get(4)?,
            body,
        })
    }
}

const PAGE: u64 = 256;

impl Store {
    /// The steps at these positions, inherited and withdrawn ones included, read a page at a time.
    pub fn steps(
        &self,
        session: &Session,
        positions: RangeInclusive<u64>,
    ) -> impl Iterator<Item = Result<Step>> + use<'_> {
        let sql = format!(
            "SELECT {} FROM steps m WHERE m.session = ? AND m.position BETWEEN ? AND ? ORDER BY m.position LIMIT {PAGE}",
            Step::COLUMNS
        );
        let bound = |position: u64| position.min(i64::MAX.cast_unsigned());
        let (row, mut next, last) = (session.row, Some(bound(*positions.start())), bound(*positions.end()));
        let pages = std::iter::from_fn(move || {
            let from = next.take()?;
            Some(match self.run(|db| db.all(&sql, params![row, from, last], Step::from_row)) {
                Ok(page) => {
                    next = page.get(PAGE as usize - 1).map(|step| step.position + 1);
                    page.into_iter().map(Ok).collect()
                }
                Err(error) => vec![Err(error)],
            })
        });
        pages.flatten()
    }

    pub fn last_position(&self, session: SessionId) -> Result<u64> {
        self.run(|db| {
            db.one("SELECT coalesce(max(position), 0) FROM steps WHERE session = ?", [session], |row| row.get(0))
        })
    }

    /// The sizes of the whole results at these positions, the smallest first.
    pub fn result_sizes(&self, session: SessionId, positions: RangeInclusive<u64>) -> Result<Vec<u64>> {
        let sql = "SELECT result_bytes FROM steps WHERE session = ? AND position BETWEEN ? AND ? AND result_bytes NOTNULL ORDER BY 1";
        self.run(|db| db.all(sql, params![session, positions.start(), positions.end()], |row| row.get(0)))
    }

    /// The originals and offsets of the records that a step was read from, and then its result.
    pub fn sources_of_step(&self, session: SessionId, position: u64) -> Result<Vec<(OriginalId, u64)>> {
        let sql = "SELECT original, coalesce(revised_start, start), result_original, result_start FROM steps
                   WHERE session = ? AND position = ?";
        let read = |row: &Row| Ok([(row.get(0)?, row.get(1)?), (row.get(2)?, row.get(3)?)]);
        let places = self.run(|db| db.first(sql, params![session, position], read))?.into_iter().flatten();
        let mut places = Vec::from_iter(places.filter_map(|(original, start)| Option::zip(original, start)));
        places.dedup();
        Ok(places)
    }

    /// The session's steps that were added or changed after the seq `after`, up to and including `up_to`.
    pub fn steps_changed(&self, session: &Session, after: i64, up_to: i64) -> Result<Vec<Step>> {
        let sql = format!(
            "SELECT {} FROM steps m WHERE m.position > 0 AND m.id IN (
                SELECT subject FROM journal WHERE seq > ? AND seq <= ? AND session = ? AND kind IN ('message', 'tool_call'))
             ORDER BY m.position",
            Step::COLUMNS
        );
        self.run(|db| db.all(&sql, params![after, up_to, session.row], Step::from_row))
    }
}
