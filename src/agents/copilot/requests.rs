//! Input tokens per request, which recent versions keep in one database for all sessions.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use super::event::{Counts, Event};
use super::totals::input_key;
use crate::agents::common::{Database, Item, Time, count_column, has_column, is_plain_name, text_column, to_json};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Digest, Part, SessionRef, Tokens, Usage};

pub(super) const FILE_NAME: &str = "session-store.db";
pub(super) const EXTENSION: &str = ".usage.json";
pub(super) static DATABASE: Database = Database {
    is_known: |database| has_column(database, "assistant_usage_events", "session_id"),
    parts,
    export,
    export_end: None,
};

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    at: Option<Timestamp>,
    pub model: Option<String>,
    /// The input count includes cached tokens.
    pub tokens: Tokens,
}

impl Request {
    pub fn logged(at: Time, counts: &Counts) -> Self {
        Self { at: at.0, model: counts.model.owned(), tokens: counts.tokens() }
    }

    /// Omits the output, which has its own row from the log.
    pub fn input_usage(self) -> Usage {
        let tokens = Tokens { output: None, ..self.tokens.less_cached_input() };
        Item::new(input_key(), self.at).with_model(self.model).usage(tokens)
    }

    /// The log and the database time a request up to a few milliseconds apart, so the counts decide too.
    fn precedes(&self, other: &Self) -> bool {
        self.at < other.at && (self.tokens.input, self.tokens.output) != (other.tokens.input, other.tokens.output)
    }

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
    Ok(parts)
}

fn export(part: &Part, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    let query = "SELECT *, strftime('%Y-%m-%dT%H:%M:%fZ', created_at) AS utc
                 FROM assistant_usage_events WHERE session_id = ?1 ORDER BY rowid";
    let requests: Vec<Request> = (database.prepare(query)?)
        .query_map([&part.id], |row| Ok(Request::from_row(row)))?
        .collect::<Result<_, _>>()?;
    let home = database.path().and_then(|file| Path::new(file).parent());
    let earlier = requests.first().zip(home).map(|(first, home)| requests_before(first, home, part));
    to_json(&earlier.into_iter().flatten().chain(requests).collect::<Vec<_>>())
}

/// The requests that a database lacks because it was deleted and made again. A request's key is its place in
/// the export, so without these the new rows would replace the first stored ones.
fn requests_before(first: &Request, home: &Path, part: &Part) -> Vec<Request> {
    let restored = fs::read(home.join(&part.file_name)).ok().and_then(|export| serde_json::from_slice(&export).ok());
    let mut earlier: Vec<Request> = restored.unwrap_or_default();
    earlier.retain(|request| request.precedes(first));
    let logged = logged_before(first, &home.join("session-state").join(&part.id).join("events.jsonl"));
    // The log adds only what follows the restored export.
    let known = match earlier.last() {
        Some(last) => logged.iter().position(|request| last.precedes(request)).unwrap_or(logged.len()),
        None => 0,
    };
    earlier.extend(logged.into_iter().skip(known));
    earlier
}

/// Reads the log only as far as the time of `first`, which is usually a few lines.
fn logged_before(first: &Request, log: &Path) -> Vec<Request> {
    let mut requests = Vec::new();
    // Opening a FIFO would block.
    let Some(log) = log.is_file().then(|| File::open(log).ok()).flatten() else { return requests };
    for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
        let Ok(event) = serde_json::from_slice::<Event>(&line) else { continue };
        match event.request(!requests.is_empty()).map(|counts| Request::logged(event.timestamp, counts)) {
            Some(request) if request.precedes(first) => requests.push(request),
            None if event.timestamp.0 < first.at => {}
            _ => break,
        }
    }
    requests
}

/// Reads the export of a session.
#[derive(Serialize, Deserialize)]
pub(super) struct RequestReader(pub SessionRef);

impl Reader for RequestReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        serde_json::from_str::<Vec<Request>>(text)?.into_iter().for_each(|request| out.usage(request.input_usage()));
        Ok(())
    }
}
