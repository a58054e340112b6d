//! The CLI's `store.db`, one for each chat. Its rows never change, and a root row lists the current messages.

mod messages;

use std::collections::BTreeMap;
use std::path::Path;

use prost::Message;
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub(super) use self::messages::{DescriptionReader, ExportReader};
use super::stores::{CLI_EXTENSION, fields_without_keys};
use crate::agents::common::{Database, export_name, has_column, hex, json_or_string, to_json};
use crate::model::{Digest, Part};

pub(super) static DATABASE: Database = Database { is_known, parts, export, export_end: None };

#[derive(Serialize, Deserialize)]
struct Export<M, D> {
    messages: Vec<M>,
    id: String,
    meta: D,
}

#[derive(Message)]
struct Root {
    /// The hash of each message, which is its row's id.
    #[prost(bytes = "vec", repeated, tag = "1")]
    messages: Vec<Vec<u8>>,
}

fn is_known(database: &Connection) -> rusqlite::Result<bool> {
    Ok(has_column(database, "meta", "value")? && has_column(database, "blobs", "data")?)
}

/// The chat's description, which is stored as the hex of its JSON.
fn meta(database: &Connection) -> rusqlite::Result<Option<String>> {
    let query = "SELECT CAST(coalesce(unhex(value), value) AS TEXT) FROM meta WHERE key = '0'";
    Ok(database.query_row(query, [], |row| row.get(0)).optional()?.flatten())
}

fn parts(file: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    let Some(meta) = meta(database)? else { return Ok(Vec::new()) };
    let id = file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned();
    let blobs: i64 = database.query_row("SELECT count(*) FROM blobs", [], |row| row.get(0))?;
    Ok(vec![Part { file_name: export_name(&id, CLI_EXTENSION), id, version: Digest::of(meta).and_number(blobs) }])
}

fn export(part: &Part, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    let damaged = |cause: String| {
        rusqlite::Error::ToSqlConversionFailure(format!("its list of messages is damaged: {cause}").into())
    };
    let mut query = database.prepare_cached("SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?")?;
    let mut blob =
        |id: &str| query.query_row([id], |row| row.get::<_, Option<Vec<u8>>>(0)).optional().map(Option::flatten);

    let meta = meta(database)?.unwrap_or_default();
    let meta: BTreeMap<String, &RawValue> = fields_without_keys(&meta).map_err(|error| damaged(error.to_string()))?;
    let root = blob(meta.get("latestRootBlobId").map_or("", |id| id.get().trim_matches('"')))?.unwrap_or_default();
    let mut messages = Vec::new();
    for hash in Root::decode(&*root).map_err(|error| damaged(error.to_string()))?.messages {
        messages.extend(blob(&hex(&hash))?.map(|message| json_or_string(&message)));
    }
    to_json(&Export { messages, id: part.id.clone(), meta })
}
