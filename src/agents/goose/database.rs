//! All queries of Goose's database. A session's row also has the settings of its extensions, which may be secret.

use std::path::Path;

use rusqlite::Connection;

use super::EXPORT_EXTENSION;
use crate::agents::common::{Database, Export, MessageTable, export_end, has_column, known_columns, list_sessions};
use crate::model::Part;

pub(super) static DATABASE: Database = Database {
    is_known: |database| {
        Ok(has_column(database, "sessions", "working_dir")? && has_column(database, "messages", "content_json")?)
    },
    parts,
    export: |part, database| export(part, None, database),
    export_end: Some(|part, stored, database| export_end(stored, |first| export(part, Some(first), database))),
};

const SESSION_COLUMNS: &[&str] = &[
    "id",
    "name",
    "description",
    "user_set_name",
    "session_type",
    "working_dir",
    "created_at",
    "updated_at",
    "provider_name",
    "parent_session_id",
    "accumulated_input_tokens",
    "accumulated_output_tokens",
    "accumulated_cache_read_tokens",
    "accumulated_cache_write_tokens",
    "accumulated_cost",
];

const MESSAGES: MessageTable = MessageTable { name: "messages", columns: "*", order: "created_timestamp, id" };

fn parts(_: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    // An id can be used again, so the export's name has the time too.
    let sessions = format!(
        "SELECT {}, id || '-' || unixepoch(created_at) AS stem, (SELECT max(id) FROM messages WHERE session_id = s.id)
         FROM sessions s ORDER BY updated_at DESC, id",
        known_columns(database, "sessions", SESSION_COLUMNS)?
    );
    let metadata = if has_column(database, "messages", "metadata_json")? { "metadata_json" } else { "NULL" };
    let last_rows = format!(
        "SELECT sum(content), sum(metadata) FROM (
             SELECT octet_length(content_json) AS content, octet_length({metadata}) AS metadata
             FROM messages WHERE session_id = ?1 ORDER BY id DESC LIMIT 200
         )"
    );
    list_sessions(database, &sessions, Some(&last_rows), EXPORT_EXTENSION)
}

fn export(part: &Part, first: Option<i64>, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    let mut export = Export::of_messages(database, &MESSAGES, &part.id, first)?;
    if has_column(database, "usage_ledger", "session_id")? {
        export.add_rows("ledger", "SELECT * FROM usage_ledger WHERE session_id = ?1 ORDER BY id")?;
    }
    let mut columns = known_columns(database, "sessions", SESSION_COLUMNS)?;
    if has_column(database, "sessions", "model_config_json")? {
        columns += ", iif(json_valid(model_config_json), model_config_json ->> 'model_name', NULL) AS model";
    }
    if has_column(database, "sessions", "parent_session_id")? {
        columns += ", (SELECT created_at FROM sessions WHERE id = s.parent_session_id) AS parent_created_at";
    }
    export.finish(&format!("SELECT {columns} FROM sessions s WHERE id = ?1"))
}
