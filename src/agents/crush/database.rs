//! All queries of a Crush database. Its table of the versions of edited files is not read.

use std::path::Path;

use rusqlite::Connection;

use super::EXPORT_EXTENSION;
use crate::agents::common::{Database, Export, MessageTable, export_end, has_column, known_columns, list_sessions};
use crate::model::Part;

pub(super) static DATABASE: Database = Database {
    is_known: |database| {
        Ok(has_column(database, "sessions", "updated_at")? && has_column(database, "messages", "parts")?)
    },
    parts,
    export: |part, database| export(part, None, database),
    export_end: Some(|part, stored, database| export_end(stored, |first| export(part, Some(first), database))),
};

const MESSAGE_COLUMNS: &[&str] =
    &["id", "role", "model", "provider", "created_at", "updated_at", "finished_at", "is_summary_message"];

fn parts(_: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    // A reply grows in place without changing its session's row. Sessions named `title-` only make a title.
    let sessions = "SELECT id, title, message_count, cost, updated_at FROM sessions
                    WHERE id NOT LIKE 'title-%' ORDER BY updated_at DESC, id";
    let last_rows = "SELECT max(row), sum(length) FROM (
                         SELECT rowid AS row, octet_length(parts) AS length FROM messages
                         WHERE session_id = ?1 ORDER BY rowid DESC LIMIT 200
                     )";
    list_sessions(database, sessions, Some(last_rows), EXPORT_EXTENSION)
}

fn export(part: &Part, first: Option<i64>, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    let columns = known_columns(database, "messages", MESSAGE_COLUMNS)? + ", parts AS parts_json";
    let messages = MessageTable { name: "messages", columns: &columns, order: "created_at, rowid" };
    // Only the database's own path tells the project.
    Export::of_messages(database, &messages, &part.id, first)?.finish(
        "SELECT *, (SELECT file FROM pragma_database_list WHERE name = 'main') AS database FROM sessions WHERE id = ?1",
    )
}
