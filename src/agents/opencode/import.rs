//! Converts the export of a session to the document that `opencode import` reads.

use serde::Deserialize;
use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

/// The session's columns that OpenCode imports, each with its name in the document.
const COLUMNS: [(&str, &str); 8] = [
    ("id", "id"),
    ("slug", "slug"),
    ("project_id", "projectID"),
    ("parent_id", "parentID"),
    ("directory", "directory"),
    ("title", "title"),
    ("version", "version"),
    ("revert", "revert"),
];

#[derive(Deserialize)]
struct Export {
    /// Absent from an export of `storage`.
    table: Option<String>,
    session: Object,
    messages: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    row: Row,
    parts: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    id: String,
    data: Object,
}

/// `None` if a row is damaged, or if the rows are those of 2.x, whose messages have another shape.
pub(super) fn convert(export: &[u8]) -> Option<Vec<u8>> {
    let Export { table, session, messages } = serde_json::from_slice(export).ok()?;
    if table.is_some_and(|table| table != "session") {
        return None;
    }
    let id = session.get("id")?.as_str()?;
    let messages = messages.into_iter().map(|Entry { row, parts }| {
        let parts = parts.into_iter().map(|part| part.with_ids(&[("sessionID", id), ("messageID", &row.id)]));
        json!({"parts": parts.collect::<Vec<_>>(), "info": row.with_ids(&[("sessionID", id)])})
    });
    serde_json::to_vec(&json!({"info": info(id, &session), "messages": messages.collect::<Vec<_>>()})).ok()
}

/// A session from `storage` has its fields in `data`. OpenCode requires a slug, which early versions lack.
fn info(id: &str, session: &Object) -> Object {
    let column = |name: &str| session.get(name).filter(|value| !value.is_null()).cloned();
    let mut info = session.get("data").and_then(Value::as_object).cloned().unwrap_or_default();
    info.extend(COLUMNS.iter().filter_map(|&(name, field)| Some((field.to_owned(), column(name)?))));
    info.entry("slug").or_insert(id.into());
    info.entry("time").or_insert(json!({"created": column("time_created"), "updated": column("time_updated")}));
    info
}

impl Row {
    /// The row's data with its own id and those of its owners, which the database keeps in columns.
    fn with_ids(mut self, owners: &[(&str, &str)]) -> Object {
        self.data.extend(owners.iter().map(|&(field, id)| (field.to_owned(), id.into())));
        self.data.insert("id".to_owned(), self.id.into());
        self.data
    }
}
