//! Input tokens per request, which recent versions keep in one database for all sessions.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use super::totals::input_key;
use crate::agents::common::{Database, Item, count_column, has_column, is_plain_name, text_column, to_json};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Digest, Part, SessionRef, Tokens};

pub(super) const FILE_NAME: &str = "session-store.db";
pub(super) const EXTENSION: &str = ".usage.json";
pub(super) static DATABASE: Database = Database { parts, export };

#[derive(Serialize, Deserialize)]
struct Request {
    at: Option<Timestamp>,
    model: Option<String>,
    /// The input count includes cached tokens.
    tokens: Tokens,
}

impl Request {
    fn from_row(row: &Row) -> Self {
        Self {
            at: text_column(row, "utc").and_then(|at| at.parse().ok()),
            model: text_column(row, "model"),
            tokens: Tokens {
                input: count_column(row, "input_tokens"),
                output: count_column(row, "output_tokens"),
                cache_read: count_column(row, "cache_read_tokens"),
                cache_write: count_column(row, "cache_write_tokens"),
                cache_write_1h: None,
            },
        }
    }
}

fn parts(_: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    let mut parts = Vec::new();
    if has_column(database, "assistant_usage_events", "session_id")? {
        // Rows are only ever added, so the count and the last rowid show any change. An index can
        // supply both.
        let query = "SELECT session_id, count(*), max(rowid) FROM assistant_usage_events GROUP BY 1";
        let mut statement = database.prepare(query)?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            if let Some(id) = text_column(row, "session_id").filter(|id| is_plain_name(id)) {
                let version = Digest::default().and_number(row.get(1).ok()).and_number(row.get(2).ok());
                parts.push(Part { file_name: format!("{id}{EXTENSION}"), id, version });
            }
        }
    }
    Ok(parts)
}

fn export(part: &Part, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    let query = "SELECT *, strftime('%Y-%m-%dT%H:%M:%fZ', created_at) AS utc
                 FROM assistant_usage_events WHERE session_id = ?1 ORDER BY rowid";
    let requests: Vec<Request> = (database.prepare(query)?)
        .query_map([&part.id], |row| Ok(Request::from_row(row)))?
        .collect::<Result<_, _>>()?;
    to_json(&requests)
}

/// Reads the export of a session.
#[derive(Serialize, Deserialize)]
pub(super) struct RequestReader(pub SessionRef);

impl Reader for RequestReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        for Request { at, model, tokens } in serde_json::from_str::<Vec<_>>(text)? {
            // Output tokens are already counted from the replies.
            let tokens = Tokens { output: None, ..tokens.less_cached_input() };
            out.usage(Item::new(input_key(), at).with_model(model).usage(tokens));
        }
        Ok(())
    }
}
