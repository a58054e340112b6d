//! Lists and exports the sessions of a database that has a table of sessions and one of messages.
//!
//! An export is `{"messages": [{"rowid": 1, …}], "session": {…}, …}`, with each message on a line of its own. What
//! changes most often comes last, so that versions share a prefix.

use std::io::Read;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row, params};
use serde::ser::{Error, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::{export_name, has_column, text_column, write_json};
use crate::agents::lines::LINE_LIMIT;
use crate::model::{Digest, ExportEnd, Part};

const HEAD: &[u8] = br#"{"messages":["#;
/// A reader must not take the messages that an end lacks for removed ones.
const HEAD_OF_END: &[u8] = br#"{"is_end":true,"messages":["#;
const MESSAGE_START: &str = r#"{"rowid":"#;

/// How many of the most recently used sessions are checked for rows that changed in place.
const CHECKED_SESSIONS: usize = 8;

/// Those of `wanted` that the table has, as a list for `SELECT`. A table's other columns may hold credentials.
pub(crate) fn known_columns(database: &Connection, table: &str, wanted: &[&str]) -> rusqlite::Result<String> {
    let mut found = Vec::new();
    for column in wanted {
        found.extend(has_column(database, table, column)?.then_some(*column));
    }
    Ok(found.join(", "))
}

/// The query `sessions` gives `id` and `stem`, most recently used first. Its other columns must change with the
/// session. The query `last_rows` sums up the rows of the session `?1` that can change without them.
pub(crate) fn list_sessions(
    database: &Connection,
    sessions: &str,
    last_rows: Option<&str>,
    extension: &str,
) -> rusqlite::Result<Vec<Part>> {
    let (mut parts, mut sessions) = (Vec::new(), database.prepare(sessions)?);
    let mut rows = sessions.query([])?;
    while let Some(row) = rows.next()? {
        let Some(id) = text_column(row, "id") else { continue };
        let mut version = digest_of(row)?;
        if let Some(query) = last_rows.filter(|_| parts.len() < CHECKED_SESSIONS) {
            version = version.and_digest(database.prepare_cached(query)?.query_row([&id], digest_of)?);
        }
        let stem = text_column(row, "stem").unwrap_or_else(|| id.clone());
        parts.push(Part { id, file_name: export_name(&stem, extension), version });
    }
    Ok(parts)
}

fn digest_of(row: &Row) -> rusqlite::Result<Digest> {
    (0..row.as_ref().column_count()).try_fold(Digest::default(), |digest, index| {
        Ok(match row.get_ref(index)? {
            ValueRef::Null => digest.and_number(None),
            ValueRef::Integer(number) => digest.and_number(number),
            ValueRef::Real(number) => digest.and(number.to_le_bytes()),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => digest.and(bytes),
        })
    })
}

/// A table of messages, which has a column `session_id`.
pub(crate) struct MessageTable<'a> {
    pub name: &'a str,
    /// They may refer to the session's id as `?1`.
    pub columns: &'a str,
    pub order: &'a str,
}

/// An export that is being written.
pub(crate) struct Export<'a> {
    database: &'a Connection,
    session: &'a str,
    bytes: Vec<u8>,
}

impl<'a> Export<'a> {
    /// Begins with the session's messages, or with those from the row `first` on.
    pub fn of_messages(
        database: &'a Connection,
        MessageTable { name, columns, order }: &MessageTable,
        session: &'a str,
        first: Option<i64>,
    ) -> rusqlite::Result<Self> {
        let from = match first {
            Some(_) => format!("({order}) >= (SELECT {order} FROM {name} WHERE rowid = ?2)"),
            None => "?2 IS NULL".to_owned(),
        };
        let query =
            format!("SELECT rowid AS rowid, {columns} FROM {name} WHERE session_id = ?1 AND {from} ORDER BY {order}");
        let (mut bytes, mut statement) = (HEAD.to_vec(), database.prepare_cached(&query)?);
        let mut rows = statement.query(params![session, first])?;
        while let Some(row) = rows.next()? {
            bytes.extend(if bytes.len() == HEAD.len() { &b"\n"[..] } else { b",\n" });
            write_json(&mut bytes, &Columns(row))?;
        }
        bytes.extend(b"\n]");
        Ok(Self { database, session, bytes })
    }

    /// Adds the list of rows that `query` gives for the session `?1`.
    pub fn add_rows(&mut self, field: &str, query: &str) -> rusqlite::Result<()> {
        self.bytes.extend(format!(",\"{field}\":[").bytes());
        let mut statement = self.database.prepare_cached(query)?;
        let mut rows = statement.query([self.session])?;
        while let Some(row) = rows.next()? {
            self.bytes.extend((!self.bytes.ends_with(b"[")).then_some(b','));
            write_json(&mut self.bytes, &Columns(row))?;
        }
        self.bytes.push(b']');
        Ok(())
    }

    /// Ends with the session's own row.
    pub fn finish(mut self, query: &str) -> rusqlite::Result<Vec<u8>> {
        self.bytes.extend(b",\"session\":");
        let mut statement = self.database.prepare_cached(query)?;
        statement.query_row([self.session], |row| write_json(&mut self.bytes, &Columns(row)))?;
        self.bytes.extend(b"}\n");
        Ok(self.bytes)
    }
}

/// See `Snapshot::export_end`. The end begins at the first stored reply, since no later message refers back past
/// that. `export_from` exports from a row on.
pub(crate) fn export_end(
    stored: &[u8],

    export_from: impl FnOnce(i64) -> rusqlite::Result<Vec<u8>>,
) -> rusqlite::Result<Option<ExportEnd>> {
    let mut starts = memchr::memchr_iter(b'\n', stored);
    let found = starts.find_map(|start| {
        let line = str::from_utf8(stored[start + 1..].split(|&byte| byte == b'\n').next()?).ok()?;
        let (row, _) =
            line.strip_prefix(MESSAGE_START).filter(|_| line.contains(r#""role":"assistant""#))?.split_once(',')?;
        Some((start, row.parse().ok()?))
    });
    let Some((start, row)) = found else { return Ok(None) };
    let bytes = export_from(row)?.split_off(HEAD.len());
    Ok(bytes.starts_with(format!("\n{MESSAGE_START}{row},").as_bytes()).then_some(ExportEnd {
        start,
        head: HEAD_OF_END,
        bytes,
    }))
}

/// Serializes a row as an object. JSON in a column whose name ends in `_json` or `_zstd` is embedded.
struct Columns<'r>(&'r Row<'r>);

impl Serialize for Columns<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        for (index, name) in self.0.as_ref().column_names().enumerate() {
            match self.0.get_ref(index).map_err(S::Error::custom)? {
                ValueRef::Null => {}
                ValueRef::Integer(number) => object.serialize_entry(name, &number)?,
                ValueRef::Real(number) => object.serialize_entry(name, &number)?,
                ValueRef::Text(bytes) if name.ends_with("_json") => object.serialize_entry(name, &Embedded(bytes))?,
                ValueRef::Text(bytes) => object.serialize_entry(name, &String::from_utf8_lossy(bytes))?,
                ValueRef::Blob(bytes) => match name.ends_with("_zstd").then(|| decompressed(bytes)).flatten() {
                    Some(text) => object.serialize_entry(name, &Embedded(&text))?,
                    None => object.serialize_entry(name, bytes)?,
                },
            }
        }
        object.end()
    }
}

fn decompressed(frame: &[u8]) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    zstd::Decoder::new(frame).ok()?.take(LINE_LIMIT as u64).read_to_end(&mut text).ok().map(|_| text)
}

/// JSON on one line, or a string if the text is not JSON.
struct Embedded<'a>(&'a [u8]);

impl Serialize for Embedded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let text = String::from_utf8_lossy(self.0);
        match serde_json::from_str::<&RawValue>(&text) {
            Ok(json) if json.get().contains('\n') => {
                RawValue::from_string(json.get().replace('\n', " ")).map_err(S::Error::custom)?.serialize(serializer)
            }
            Ok(json) => json.serialize(serializer),
            Err(_) => text.serialize(serializer),
        }
    }
}
