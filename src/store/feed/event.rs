//! Builds the events that consumers receive. Content is read at delivery, so the journal stores no transcript text.

use jiff::Timestamp;
use rusqlite::types::Type;
use rusqlite::{Connection, Row};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::entries::STEPS_OF_TURN;
use super::{Attention, JournalEntry};
use crate::model::{CallKind, CallStatus, Ending, Role, serialize_time};
use crate::store::columns::{EventKind, time_in};
use crate::store::{Body, Cached, Result, Session, Step, Store};

#[derive(Serialize)]
pub(crate) struct Event {
    archive: String,
    pub seq: i64,
    pub id: String,
    pub revision: i64,
    kind: EventKind,
    pub session_id: String,
    agent: String,
    project: Option<String>,
    #[serde(serialize_with = "serialize_time")]
    pub at: Option<Timestamp>,
    #[serde(flatten)]
    pub content: Option<Content>,
}

/// The fields that every event has. `Content` must not repeat them.
const ENVELOPE: [&str; 9] = ["archive", "seq", "id", "revision", "kind", "session_id", "agent", "project", "at"];

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Content {
    Session {
        native_id: String,
        parent_id: Option<String>,
        cwd: Option<String>,
        git_branch: Option<String>,
        title: Option<String>,
        #[serde(serialize_with = "serialize_time")]
        started_at: Option<Timestamp>,
        path: Option<String>,
    },
    Message {
        position: u64,
        turn: Option<u64>,
        withdrawn: bool,
        role: Role,
        model: Option<String>,
        text: String,
    },
    ToolCall {
        position: u64,
        turn: Option<u64>,
        withdrawn: bool,
        call_id: Option<String>,
        name: String,
        tool_kind: CallKind,
        target: Option<String>,
        input: Box<RawValue>,
        status: CallStatus,
        exit_code: Option<i64>,
        result: Option<String>,
        result_bytes: Option<u64>,
    },
    Usage {
        model: Option<String>,
        input_tokens: Option<u32>,
        output_tokens: Option<u32>,
        cache_read_tokens: Option<u32>,
        cache_write_tokens: Option<u32>,
        cache_write_1h_tokens: Option<u32>,
        partial: bool,
    },
    Turn {
        turn: u64,
        #[serde(serialize_with = "serialize_time")]
        started_at: Option<Timestamp>,
        ending: Ending,
        cwd: Option<String>,
        model: Option<String>,
        tool_calls: u64,
        prompt: String,
        reply: Option<String>,
    },
    Attention(Attention),
    /// The body of an `alert` or `forgotten` entry, with whatever fields its writer gave it.
    JournalBody(Map<String, Value>),
}

impl Store {
    /// Reads an entry's content. Must be called in the snapshot that found the entry.
    pub fn event(&self, entry: JournalEntry) -> Result<Event> {
        let JournalEntry { seq, id, session_id, kind, revision, agent, project, at, session, subject } = entry;
        let mut id = id.to_string();
        let content = match kind {
            EventKind::Session => session.map(|row| self.session(row)).transpose()?.flatten().map(Content::from),
            EventKind::Message | EventKind::ToolCall => {
                let sql = format!("SELECT {} FROM steps m WHERE m.id = ?", Step::COLUMNS);
                Some(self.run(|db| db.one(&sql, [subject], Step::from_row))?.into())
            }
            EventKind::Usage => Some(self.run(|db| usage(db, subject))?),
            EventKind::Turn => Some(self.run(|db| turn(db, subject))?),
            EventKind::Attention => Some(Content::Attention(self.run(|db| Attention::at_step(db, subject))?)),
            EventKind::Alert | EventKind::Forgotten => {
                let sql = "SELECT body FROM journal WHERE seq = ?";
                let mut body = self.run(|db| db.one(sql, [seq], parse_body))?;
                if let Some(own) = body.get("id") {
                    id = own.as_str().map_or_else(|| own.to_string(), str::to_owned);
                }
                body.retain(|field, _| !ENVELOPE.contains(&field.as_str()));
                Some(Content::JournalBody(body))
            }
        };
        let archive = self.id()?;
        Ok(Event { archive, seq, id, revision, kind, session_id, agent, project, at, content })
    }
}

impl From<Session> for Content {
    fn from(session: Session) -> Self {
        let Session { native_id, parent_id, cwd, git_branch, title, started_at, path, .. } = session;
        Self::Session { native_id, parent_id, cwd, git_branch, title, started_at, path }
    }
}

impl From<Step> for Content {
    fn from(Step { position, turn, withdrawn, body, .. }: Step) -> Self {
        match body {
            Body::Message(message) => Self::Message {
                position,
                turn,
                withdrawn,
                role: message.role,
                model: message.model,
                text: message.text,
            },
            Body::ToolCall(call) => Self::ToolCall {
                position,
                turn,
                withdrawn,
                call_id: call.call_id,
                name: call.name,
                tool_kind: call.kind,
                target: call.target,
                input: call.input,
                status: call.status,
                exit_code: call.exit_code,
                result: call.result,
                result_bytes: call.result_bytes,
            },
        }
    }
}

fn usage(db: &Connection, id: Option<i64>) -> rusqlite::Result<Content> {
    let sql =
        "SELECT model, input, output, cache_read, cache_write, cache_write_1h, partial FROM responses WHERE id = ?";
    db.one(sql, [id], |row| {
        Ok(Content::Usage {
            model: row.get(0)?,
            input_tokens: row.get(1)?,
            output_tokens: row.get(2)?,
            cache_read_tokens: row.get(3)?,
            cache_write_tokens: row.get(4)?,
            cache_write_1h_tokens: row.get(5)?,
            partial: row.get(6)?,
        })
    })
}

fn turn(db: &Connection, id: Option<i64>) -> rusqlite::Result<Content> {
    let sql = format!(
        "SELECT t.number, m.at, t.ending, s.cwd, reply.model, (SELECT count(x.kind) FROM {STEPS_OF_TURN} AND NOT x.withdrawn), m.text, reply.text
         FROM turns t JOIN steps m ON m.id = t.id JOIN session_rows s ON s.id = t.session LEFT JOIN steps reply ON reply.id = t.reply WHERE t.id = ?"
    );
    db.one(&sql, [id], |row| {
        Ok(Content::Turn {
            turn: row.get(0)?,
            started_at: time_in(row, 1)?,
            ending: row.get(2)?,
            cwd: row.get(3)?,
            model: row.get(4)?,
            tool_calls: row.get(5)?,
            prompt: row.get(6)?,
            reply: row.get(7)?,
        })
    })
}

/// Parses a journal entry's body. Fields that end in `_at` are stored as milliseconds, and are formatted here.
fn parse_body(row: &Row) -> rusqlite::Result<Map<String, Value>> {
    let invalid = |error: serde_json::Error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into());
    let mut body: Map<String, Value> = serde_json::from_str(row.get_ref(0)?.as_str()?).map_err(invalid)?;
    for (_, value) in body.iter_mut().filter(|(field, _)| field.ends_with("_at")) {
        if let Some(Ok(at)) = value.as_i64().map(Timestamp::from_millisecond) {
            *value = serialize_time(&at, serde_json::value::Serializer).map_err(invalid)?;
        }
    }
    Ok(body)
}
