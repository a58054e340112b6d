//! All queries of OpenCode's database. The database also holds credentials, so only the tables named
//! here are read.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Row, params_from_iter};
use serde::ser::{Error, SerializeMap};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::EXPORT_EXTENSION;
use super::rows::Session;
use crate::agents::common::{Database, export_name, has_column, text_column, write_json};
use crate::model::{Digest, ExportEnd, Part};

pub(super) static DATABASE: Database = Database { is_known, parts, export, export_end: Some(export_end) };

/// How many rows one check may scan for in-place changes, most recently used sessions first. The
/// remaining sessions are checked through indexes and OpenCode's change counter.
const ROW_BUDGET: i64 = 5_000;

const EXPORT_HEAD: &[u8] = br#"{"messages":["#;
const MESSAGE_START: &[u8] = b"\n{\"row\":";

/// The fewest messages in the end of an export. A reply still changes after prompts were queued behind it.
const MIN_END_MESSAGES: usize = 8;

/// The tables of one major version.
struct Schema {
    sessions: &'static str,
    messages: &'static str,
    message_order: &'static str,
    parts: Option<&'static str>,
}

/// Newest first. An upgrade copies the old tables and never writes to them again.
const SCHEMAS: [Schema; 2] = [
    Schema { sessions: "session_v2", messages: "session_message", message_order: "seq", parts: None },
    Schema { sessions: "session", messages: "message", message_order: "time_created, id", parts: Some("part") },
];

impl Schema {
    fn is_in(&self, database: &Connection) -> rusqlite::Result<bool> {
        Ok(has_column(database, self.sessions, "time_updated")? && has_column(database, self.messages, "session_id")?)
    }

    /// Each table, with the columns by which its index orders a session's rows.
    fn tables(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        [(self.messages, self.message_order)].into_iter().chain(self.parts.map(|parts| (parts, "rowid")))
    }
}

fn is_known(database: &Connection) -> rusqlite::Result<bool> {
    SCHEMAS.iter().try_fold(false, |found, schema| Ok(found || schema.is_in(database)?))
}

fn parts(_: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    let has_counters = has_column(database, "event_sequence", "seq")?;
    let (mut parts, mut seen, mut budget) = (Vec::new(), HashSet::new(), ROW_BUDGET);
    for schema in &SCHEMAS {
        if !schema.is_in(database)? {
            continue;
        }
        let mut sessions = database.prepare(&format!(
            "SELECT id, time_updated, title, {} FROM {} s ORDER BY time_updated DESC, id",
            if has_counters { "(SELECT seq FROM event_sequence WHERE aggregate_id = s.id)" } else { "NULL" },
            schema.sessions,
        ))?;
        let mut rows = sessions.query([])?;
        while let Some(row) = rows.next()? {
            let Some(id) = text_column(row, "id").filter(|id| seen.insert(id.clone())) else {
                continue;
            };
            let counter: Option<i64> = row.get(3)?;
            let mut version = Digest::of(schema.sessions)
                .and_number(row.get(1).ok())
                .and(text_column(row, "title").unwrap_or_default())
                .and_number(counter);
            let is_thorough = budget > 0;
            for table in schema.tables().filter(|_| is_thorough || counter.is_none()) {
                let (visited, digest) = fingerprint(table, &id, is_thorough, database)?;
                budget -= visited;
                version = version.and_digest(digest);
            }
            parts.push(Part { file_name: export_name(&id, EXPORT_EXTENSION), id, version });
        }
    }
    Ok(parts)
}

/// Returns how many of a session's last rows were scanned, and a digest of them. Without `is_thorough` it
/// costs one seek, and detects only new rows and changes to the last one.
fn fingerprint(
    (table, order): (&str, &str),
    session: &str,
    is_thorough: bool,
    database: &Connection,
) -> rusqlite::Result<(i64, Digest)> {
    let query = if is_thorough {
        let last_first = order.replace(',', " DESC,");
        format!(
            "SELECT count(*), sum(time_updated & 0xffffffff), sum(length) FROM (
                 SELECT time_updated, octet_length(data) AS length FROM {table} WHERE session_id = ?1
                 ORDER BY {last_first} DESC LIMIT {ROW_BUDGET}
             )"
        )
    } else {
        format!(
            "SELECT count(*), max(rowid), max(time_updated) FROM {table}
             WHERE rowid = (SELECT max(rowid) FROM {table} WHERE session_id = ?1)"
        )
    };
    database.prepare_cached(&query)?.query_row([session], |row| {
        let count = row.get(0)?;
        let digest = Digest::default().and_number(count);
        Ok((count, digest.and_number(row.get(1).ok()).and_number(row.get(2).ok())))
    })
}

/// Exports every column of the session's rows, as `{"messages": [{"row": {…}, "parts": [{…}]}],
/// "table": "session", "session": {…}}`. The data that changes most often comes last, so that versions
/// share a prefix.
fn export(part: &Part, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    export_from(None, part, database)
}

fn export_end(part: &Part, stored: &[u8], database: &Connection) -> rusqlite::Result<Option<ExportEnd>> {
    let Some(start) = memchr::memmem::find(stored, MESSAGE_START) else { return Ok(None) };
    let old = [EXPORT_HEAD, &stored[start..]].concat();
    let Some(old) = Outline::of(&old).filter(|old| old.messages.len() >= MIN_END_MESSAGES) else { return Ok(None) };
    let first = &old.messages[0];
    let mut new = export_from(Some(&first.row.id), part, database)?;
    let is_continued = Outline::of(&new)
        .is_some_and(|new| (new.table, &new.session, new.messages.first()) == (old.table, &old.session, Some(first)));
    Ok(is_continued.then(|| ExportEnd { start, head: EXPORT_HEAD, bytes: new.split_off(EXPORT_HEAD.len()) }))
}

/// The messages of an export, and all that affects how they are read.
#[derive(Deserialize)]
struct Outline<'a> {
    table: &'a str,
    #[serde(borrow)]
    session: Session<'a>,
    messages: Vec<MessageOutline>,
}

#[derive(Deserialize, PartialEq)]
struct MessageOutline {
    row: RowId,
}

#[derive(Deserialize, PartialEq)]
struct RowId {
    id: String,
}

impl<'a> Outline<'a> {
    fn of(export: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(export).ok()
    }
}

/// An export without the messages before the one whose id is `first`.
fn export_from(first: Option<&str>, Part { id, .. }: &Part, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    for schema in &SCHEMAS {
        if !schema.is_in(database)? {
            continue;
        }
        let query = format!("SELECT * FROM {} WHERE id = ?1", schema.sessions);
        let export = database.prepare_cached(&query)?.query_row([id], |session| {
            let mut export = EXPORT_HEAD.to_vec();
            write_messages(&mut export, schema, id, first, database)?;
            export.extend(format!("\n],\"table\":\"{}\",\"session\":", schema.sessions).bytes());
            write_json(&mut export, &Columns(session))?;
            export.extend(b"}\n");
            Ok(export)
        });
        if let Some(export) = export.optional()? {
            return Ok(export);
        }
    }
    Err(rusqlite::Error::QueryReturnedNoRows)
}

fn write_messages(
    export: &mut Vec<u8>,
    schema: &Schema,
    session: &str,
    first: Option<&str>,
    database: &Connection,
) -> rusqlite::Result<()> {
    let Schema { messages, message_order, parts, .. } = schema;
    let from =
        first.map(|_| format!("AND ({message_order}) >= (SELECT {message_order} FROM {messages} WHERE id = ?2)"));
    let from = from.unwrap_or_default();
    let query = format!("SELECT * FROM {messages} WHERE session_id = ?1 {from} ORDER BY {message_order}");
    let mut messages = database.prepare_cached(&query)?;
    let query = parts.map(|parts| format!("SELECT * FROM {parts} WHERE message_id = ?1 ORDER BY id"));
    let mut parts = query.map(|query| database.prepare_cached(&query)).transpose()?;
    let mut rows = messages.query(params_from_iter([session].into_iter().chain(first)))?;
    while let Some(message) = rows.next()? {
        begin_element(export);
        export.extend(b"{\"row\":");
        write_json(export, &Columns(message))?;
        export.extend(b",\"parts\":[");
        if let Some(parts) = &mut parts {
            let mut rows = parts.query([text_column(message, "id")])?;
            while let Some(part) = rows.next()? {
                begin_element(export);
                write_json(export, &Columns(part))?;
            }
        }
        export.extend(b"]}");
    }
    Ok(())
}

fn begin_element(export: &mut Vec<u8>) {
    if !export.ends_with(b"[") {
        export.push(b',');
    }
    export.push(b'\n');
}

/// Serializes a row as an object. Columns that hold a JSON object, such as `data`, are embedded verbatim.
struct Columns<'r>(&'r Row<'r>);

impl Serialize for Columns<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        for (index, name) in self.0.as_ref().column_names().enumerate() {
            object.serialize_key(name)?;
            match self.0.get_ref(index).map_err(S::Error::custom)? {
                ValueRef::Null => object.serialize_value(&())?,
                ValueRef::Integer(number) => object.serialize_value(&number)?,
                ValueRef::Real(number) => object.serialize_value(&number)?,
                ValueRef::Blob(bytes) => object.serialize_value(bytes)?,
                ValueRef::Text(bytes) => {
                    let text = String::from_utf8_lossy(bytes);
                    let holds_json = matches!(name, "data" | "revert") && text.starts_with('{');
                    match holds_json.then(|| serde_json::from_str::<&RawValue>(&text)) {
                        Some(Ok(json)) => object.serialize_value(json)?,
                        _ => object.serialize_value(&text)?,
                    }
                }
            }
        }
        object.end()
    }
}
