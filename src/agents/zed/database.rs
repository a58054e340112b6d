//! The queries of Zed's `threads.db`.

use std::io::{self, Read};
use std::path::Path;

use rusqlite::types::Type;
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use super::EXPORT_EXTENSION;
use crate::agents::common::{Database, export_name, has_column, json_or_string, text_column, to_json};
use crate::agents::lines::LINE_LIMIT;
use crate::model::{Digest, Part};

pub(super) static DATABASE: Database =
    Database { is_known: |database| has_column(database, "threads", "data_type"), parts, export, export_end: None };

/// A thread's row, with its document unpacked.
#[derive(Serialize, Deserialize)]
pub(super) struct Export<T> {
    pub thread: T,
    pub id: String,
    pub summary: Option<String>,
    pub parent_id: Option<String>,
    pub folder_paths: Option<String>,
    pub folder_paths_order: Option<String>,
    pub created_at: Option<String>,
    pub updated_at: Option<String>,
}

/// Restoring a checkpoint changes a thread's length, but not its time. Later columns lie behind the document, and
/// would be slow to read.
fn parts(_: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    let mut threads = database.prepare("SELECT id, summary, updated_at, octet_length(data) FROM threads")?;
    let parts = threads.query_map([], |row| {
        let text = |column| text_column(row, column).unwrap_or_default();
        let version = Digest::of(text("summary")).and(text("updated_at")).and_number(row.get(3).ok());
        Ok(text_column(row, "id").map(|id| Part { file_name: export_name(&id, EXPORT_EXTENSION), id, version }))
    })?;
    parts.filter_map(Result::transpose).collect()
}

fn export(Part { id, .. }: &Part, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    database.prepare_cached("SELECT * FROM threads WHERE id = ?")?.query_row([id], |row| {
        let document =
            unpack(row).map_err(|error| rusqlite::Error::FromSqlConversionFailure(4, Type::Blob, error.into()))?;
        to_json(&Export {
            thread: json_or_string(&document),
            id: id.clone(),
            summary: text_column(row, "summary"),
            parent_id: text_column(row, "parent_id"),
            folder_paths: text_column(row, "folder_paths"),
            folder_paths_order: text_column(row, "folder_paths_order"),
            created_at: text_column(row, "created_at"),
            updated_at: text_column(row, "updated_at"),
        })
    })
}

fn unpack(row: &Row) -> io::Result<Vec<u8>> {
    let data = row.get_ref("data").map_err(io::Error::other)?.as_bytes().map_err(io::Error::other)?;
    if text_column(row, "data_type").as_deref() != Some("zstd") {
        return Ok(data.to_vec());
    }
    let mut document = Vec::new();
    match zstd::Decoder::new(data)?.take(LINE_LIMIT as u64 + 1).read_to_end(&mut document)? {
        ..=LINE_LIMIT => Ok(document),
        _ => Err(io::Error::other("a thread is longer than the limit of 128 MiB")),
    }
}
