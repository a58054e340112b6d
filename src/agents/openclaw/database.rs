//! All queries of OpenClaw's database. The database also holds credentials, so only the tables named here are read.

use std::path::Path;

use rusqlite::Connection;

use super::EXPORT_EXTENSION;
use crate::agents::common::{Database, Export, MessageTable, export_end, has_column, known_columns, list_sessions};
use crate::model::Part;

pub(super) static DATABASE: Database = Database {
    is_known: |database| {
        Ok(has_column(database, "session_windows", "session_key")? && has_column(database, "transcript_events", "seq")?)
    },
    parts,
    export: |part, database| export(part, None, database),
    export_end: Some(|part, stored, database| export_end(stored, |first| export(part, Some(first), database))),
};

const WINDOW_COLUMNS: &[&str] = &[
    "session_id",
    "session_key",
    "previous_session_id",
    "parent_session_key",
    "spawned_by",
    "channel",
    "display_name",
    "created_at",
];
const NODE_COLUMNS: &[&str] = &["label", "display_name", "fork_source_session_id", "fork_source_entry_id"];

fn parts(_: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    let mut columns = known_columns(database, "session_windows", &["display_name", "transcript_updated_at"])?;
    if has_column(database, "transcript_rewrite_watermarks", "generation")? {
        columns += ", (SELECT generation FROM transcript_rewrite_watermarks WHERE session_id = w.session_id)";
    }
    if has_column(database, "session_nodes", "label")? {
        columns += ", (SELECT concat(label, display_name) FROM session_nodes WHERE session_key = w.session_key)";
    }
    // A session whose rows have moved to cold storage has no last event, and is read from its file.
    let sessions = format!(
        "SELECT session_id AS id, (SELECT max(seq) FROM transcript_events WHERE session_id = w.session_id) AS last, {columns}
         FROM session_windows w WHERE last IS NOT NULL"
    );
    list_sessions(database, &sessions, None, EXPORT_EXTENSION)
}

fn export(part: &Part, first: Option<i64>, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    let columns = known_columns(database, "transcript_events", &["seq", "created_at", "event_json", "event_zstd"])?;
    let events = MessageTable { name: "transcript_events", columns: &columns, order: "seq" };
    let mut export = Export::of_messages(database, &events, &part.id, first)?;
    if has_column(database, "session_nodes", "label")? {
        let query = format!(
            "SELECT {} FROM session_nodes WHERE current_session_id = ?1
             AND session_key = (SELECT session_key FROM session_windows WHERE session_id = ?1)",
            known_columns(database, "session_nodes", NODE_COLUMNS)?
        );
        export.add_rows("nodes", &query)?;
    }
    let mut columns = known_columns(database, "session_windows", WINDOW_COLUMNS)?;
    if has_column(database, "session_windows", "spawned_by")? {
        // A subagent names its parent by a key, which has had one session after another.
        columns +=
            ", (SELECT p.session_id FROM (SELECT session_id, created_at, w.created_at AS child_at FROM session_windows
                                                 WHERE session_key = w.spawned_by) p
                       WHERE p.created_at <= p.child_at ORDER BY p.created_at DESC LIMIT 1) AS parent_id";
    }
    export.finish(&format!("SELECT {columns} FROM session_windows w WHERE session_id = ?1"))
}
