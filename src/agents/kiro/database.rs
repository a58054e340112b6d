//! All queries of the database of the CLI 1.x and of Amazon Q. It also holds login tokens, so only the tables of
//! conversations are read.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::EXPORT_EXTENSION;
use crate::agents::common::{Database, Lenient, export_name, has_column, json_or_string, text_column, to_json};
use crate::model::{Digest, Part};

pub(super) static DATABASE: Database = Database { is_known, parts, export, export_end: None };

const KIRO: &str = "conversations_v2";
/// It has one conversation for each directory.
const AMAZON_Q: &str = "conversations";

#[derive(Serialize, Deserialize)]
pub(super) struct Export<T> {
    pub conversation: T,
    pub id: String,
    pub directory: Option<String>,
    pub created_at: Option<i64>,
    pub updated_at: Option<i64>,
}

fn is_known(database: &Connection) -> rusqlite::Result<bool> {
    Ok(has_column(database, KIRO, "value")? || has_column(database, AMAZON_Q, "value")?)
}

fn id_in(conversation: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Conversation {
        conversation_id: Lenient<String>,
    }

    serde_json::from_slice::<Conversation>(conversation).ok()?.conversation_id.owned()
}

/// A part's id is that of its conversation, followed in Amazon Q's table by a NUL and the directory.
fn parts(_: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    let mut found = BTreeMap::new();
    if has_column(database, AMAZON_Q, "value")? {
        let mut query = database.prepare("SELECT key, value FROM conversations ORDER BY rowid")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let value = row.get_ref(1)?.as_bytes().unwrap_or_default();
            found.extend(id_in(value).map(|id| (id, (text_column(row, "key"), Digest::of(value)))));
        }
    }
    if has_column(database, KIRO, "value")? {
        // The time lies behind the long value, but Kiro has an index of it.
        let mut times = database.prepare("SELECT rowid, updated_at FROM conversations_v2")?;
        let times = times.query_map([], |row| Ok((row.get(0)?, row.get(1).ok())))?;
        let times: HashMap<i64, Option<i64>> = times.collect::<Result<_, _>>()?;
        let mut query = database.prepare("SELECT rowid, octet_length(value), conversation_id FROM conversations_v2")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let Some(id) = text_column(row, "conversation_id") else { continue };
            let (directory, version) = found.entry(id).or_default();
            let updated_at = times.get(&row.get(0)?).copied().flatten();
            (*directory, *version) = (None, version.and_number(updated_at).and_number(row.get(1).ok()));
        }
    }
    let part = |(id, (directory, version)): (String, (Option<String>, Digest))| Part {
        file_name: export_name(&id, EXPORT_EXTENSION),
        id: directory.map_or_else(|| id.clone(), |directory| format!("{id}\0{directory}")),
        version,
    };
    Ok(found.into_iter().map(part).collect())
}

fn export(part: &Part, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    let (id, query, key) = match part.id.split_once('\0') {
        Some((id, directory)) => (id, "SELECT * FROM conversations WHERE key = ?", directory),
        None => {
            (&*part.id, "SELECT * FROM conversations_v2 WHERE conversation_id = ? ORDER BY updated_at DESC", &*part.id)
        }
    };
    database.prepare_cached(query)?.query_row([key], |row| {
        let value = row.get_ref("value")?.as_bytes().unwrap_or_default();
        // The directory's next conversation may have taken the row since it was listed.
        if key != id && id_in(value).as_deref() != Some(id) {
            return Err(rusqlite::Error::QueryReturnedNoRows);
        }
        to_json(&Export {
            conversation: json_or_string(value),
            id: id.to_owned(),
            directory: text_column(row, "key"),
            created_at: row.get("created_at").ok(),
            updated_at: row.get("updated_at").ok(),
        })
    })
}
