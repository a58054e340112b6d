//! Tokens from a conversation's database, which has a protobuf for each call to the model.
//!
//! The export holds only the counts. A row can also hold the whole prompt, but the logs already have that.

use std::path::Path;

use jiff::Timestamp;
use prost::Message;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::agents::Output;
use crate::agents::common::{Database, has_column, to_json};
use crate::model::{Digest, Key, Part, Tokens, Usage};

pub(super) const EXTENSION: &str = "usage.json";
pub(super) static DATABASE: Database =
    Database { is_known: |database| has_column(database, "gen_metadata", "data"), parts, export, export_end: None };

/// The log and the database give the same key, so a response that is in both counts once. The step
/// index is the only value that they share. An index that is reused after an undo becomes a further
/// occurrence of the key.
pub(super) fn usage_key(step: Option<u32>) -> Key {
    Key::content(&["usage", &step.map(|step| step.to_string()).unwrap_or_default()])
}

#[derive(Serialize, Deserialize)]
struct Generation {
    step: Option<u32>,
    at: Option<Timestamp>,
    model: Option<String>,
    tokens: Tokens,
}

impl Generation {
    fn decode(bytes: &[u8]) -> Option<Self> {
        let metadata = Metadata::decode(bytes).ok()?;
        let chat = metadata.chat?;
        let counts = chat.usage?;
        let at = chat.start.and_then(|start| start.created_at);
        Some(Self {
            step: metadata.steps.first().copied(),
            at: at.and_then(|at| Timestamp::new(at.seconds, at.nanos).ok()),
            model: chat.model.or(chat.display_name),
            tokens: Tokens {
                input: Some(counts.input),
                output: Some(counts.output),
                cache_read: Some(counts.cache_read),
                cache_write: Some(counts.cache_write),
                cache_write_1h: None,
            },
        })
    }
}

/// The file is `<id>.db`, and holds one conversation.
fn parts(file: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    // Only the length of a long row is hashed, since SQLite knows it without reading the row.
    let query = "SELECT idx, length(data), iif(length(data) < 4096, hex(data), '')
                 FROM gen_metadata ORDER BY idx";
    let mut statement = database.prepare(query)?;
    let mut rows = statement.query([])?;
    let mut version = Digest::default();
    while let Some(row) = rows.next()? {
        version = version
            .and_number(row.get::<_, Option<i64>>(0)?)
            .and_number(row.get::<_, Option<i64>>(1)?)
            .and(row.get::<_, String>(2)?);
    }
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let id = name.trim_end_matches(".db");
    Ok(vec![Part { id: id.to_owned(), file_name: format!("{id}.{EXTENSION}"), version }])
}

fn export(_: &Part, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    let generations: Vec<Generation> = database
        .prepare("SELECT data FROM gen_metadata ORDER BY idx")?
        .query_map([], |row| Ok(row.get_ref(0)?.as_bytes().ok().and_then(Generation::decode)))?
        .filter_map(Result::transpose)
        .collect::<Result<_, _>>()?;
    to_json(&generations)
}

pub(super) fn read(export: &str, out: &mut Output) -> serde_json::Result<()> {
    for Generation { step, at, model, tokens } in serde_json::from_str::<Vec<_>>(export)? {
        out.usage(Usage::new(usage_key(step), at, model, tokens));
    }
    Ok(())
}

// Antigravity publishes no schema, so the names below are ours.

#[derive(Message)]
struct Metadata {
    #[prost(message, tag = "1")]
    chat: Option<Chat>,
    #[prost(uint32, repeated, tag = "2")]
    steps: Vec<u32>,
}

#[derive(Message)]
struct Chat {
    #[prost(message, tag = "4")]
    usage: Option<Counts>,
    #[prost(message, tag = "9")]
    start: Option<Start>,
    #[prost(string, optional, tag = "19")]
    model: Option<String>,
    #[prost(string, optional, tag = "21")]
    display_name: Option<String>,
}

#[derive(Message)]
struct Counts {
    #[prost(uint32, tag = "2")]
    input: u32,
    #[prost(uint32, tag = "3")]
    output: u32,
    #[prost(uint32, tag = "4")]
    cache_write: u32,
    #[prost(uint32, tag = "5")]
    cache_read: u32,
}

#[derive(Message)]
struct Start {
    #[prost(message, tag = "4")]
    created_at: Option<Instant>,
}

#[derive(Message)]
struct Instant {
    #[prost(int64, tag = "1")]
    seconds: i64,
    #[prost(int32, tag = "2")]
    nanos: i32,
}
