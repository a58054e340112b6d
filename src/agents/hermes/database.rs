//! All queries of Hermes's database. Its columns for a provider's address and settings are not read.

use std::path::Path;

use rusqlite::Connection;

use super::EXPORT_EXTENSION;
use crate::agents::common::{Database, Export, MessageTable, has_column, known_columns, list_sessions};
use crate::model::Part;

/// A message's key counts the equal ones before it, so the end of a session cannot be read alone.
pub(super) static DATABASE: Database = Database {
    is_known: |database| {
        Ok(has_column(database, "sessions", "started_at")? && has_column(database, "messages", "tool_calls")?)
    },
    parts,
    export,
    export_end: None,
};

const COUNTS: &[&str] = &[
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
    "estimated_cost_usd",
];
const CHANGING: &[&str] = &["id", "title", "cwd", "git_branch", "model", "message_count", "rewind_count", "ended_at"];
const FIXED: &[&str] = &["source", "parent_session_id", "started_at", "end_reason", "system_prompt"];

/// The first call's id, which tells replies without text apart.
const FIRST_CALL: &str = "iif(json_valid(tool_calls), tool_calls ->> '$[0].id', NULL)";

fn parts(_: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    let mut columns = known_columns(database, "sessions", &[CHANGING, COUNTS].concat())?;
    if has_column(database, "session_model_usage", "output_tokens")? {
        columns += ", (SELECT sum(input_tokens + output_tokens) FROM session_model_usage WHERE session_id = s.id)";
    }
    let sessions = format!(
        "SELECT {columns}, (SELECT max(timestamp) FROM messages WHERE session_id = s.id) AS last
         FROM sessions s ORDER BY last DESC, id"
    );
    let active = if has_column(database, "messages", "active")? { "active" } else { "1" };
    let last_rows = format!("SELECT max(id), sum({active}) FROM messages WHERE session_id = ?1");
    list_sessions(database, &sessions, Some(&last_rows), EXPORT_EXTENSION)
}

fn export(part: &Part, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    // A fork's copies have new ids and times, so only their content shows what they are.
    let identity = format!("role, coalesce(content, ''), coalesce({FIRST_CALL}, '')");
    let columns = format!(
        "*, nullif(({identity}) IN (
             SELECT {identity} FROM sessions s JOIN messages m ON m.session_id = s.parent_session_id
             WHERE s.id = ?1 AND (m.timestamp <= s.started_at OR m.id < (SELECT min(id) FROM messages WHERE session_id = ?1))
         ), 0) AS is_in_parent"
    );
    let messages = MessageTable { name: "messages", columns: &columns, order: "id" };
    let mut export = Export::of_messages(database, &messages, &part.id, None)?;
    if has_column(database, "session_model_usage", "session_id")? {
        let wanted = [&["model", "task", "api_call_count", "first_seen", "last_seen"], COUNTS].concat();
        let columns = known_columns(database, "session_model_usage", &wanted)?;
        export.add_rows(
            "usage",
            &format!("SELECT {columns} FROM session_model_usage WHERE session_id = ?1 ORDER BY rowid"),
        )?;
    }
    let mut columns = known_columns(database, "sessions", &[CHANGING, FIXED, COUNTS].concat())?;
    if has_column(database, "sessions", "model_config")? {
        columns += ", iif(json_valid(model_config), model_config ->> '_delegate_from', NULL) AS delegated_by";
    }
    export.finish(&format!("SELECT {columns} FROM sessions WHERE id = ?1"))
}
