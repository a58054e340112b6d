//! Exports a chat as `{"chat": {…}, "bubbles": [{"id": …, "isListed": …, "bubble": {…}}], "id": …, "summary": {…}}`.
//!
//! The chat's row is split between `chat` and `summary`. The few fields that the reader needs come last, so that the
//! end of an export can be read alone.

use std::collections::{BTreeMap, HashSet};

use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::chat::Export;
use super::{BUBBLE_PREFIX, CHAT_PREFIX, bubble_range};
use crate::agents::common::{Lenient, has_column, json_or_string, text_column, write_json};
use crate::agents::cursor::stores::fields_without_keys;
use crate::model::{ExportEnd, Part};

const SUMMARY_FIELDS: [&str; 7] =
    ["name", "createdAt", "lastUpdatedAt", "status", "modelConfig", "workspaceIdentifier", "subagentInfo"];

const END_HEAD: &[u8] = br#"{"bubbles":["#;
const ENTRY_START: &[u8] = b"\n{\"id\":";

#[derive(Serialize)]
struct Entry<'a> {
    id: &'a str,
    /// The chat's row has it in its list. Cursor leaves the bubbles that it has undone in the database.
    #[serde(rename = "isListed")]
    is_listed: bool,
    bubble: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    bubble_id: Lenient<String>,
}

/// A draft gives no bytes, so that nothing is stored of it.
pub(super) fn export(part: &Part, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    Ok(export_from(None, &part.id, database)?.unwrap_or_default())
}

/// The end begins with a prompt, since a reply takes its model from the bubbles before it.
pub(super) fn export_end(part: &Part, stored: &[u8], database: &Connection) -> rusqlite::Result<Option<ExportEnd>> {
    let starts: Vec<usize> = memchr::memmem::find_iter(stored, ENTRY_START).collect();
    let Some(&start) = starts.first() else { return Ok(None) };
    let Ok(Export { bubbles, .. }) = serde_json::from_slice(&[END_HEAD, &stored[start..]].concat()) else {
        return Ok(None);
    };
    let is_prompt = |index: &usize| bubbles[*index].listed().is_some_and(|bubble| bubble.is_prompt());
    let Some(first) = (0..bubbles.len()).find(is_prompt).filter(|_| bubbles.len() == starts.len()) else {
        return Ok(None);
    };
    let bytes = export_from(Some(&bubbles[first].id), &part.id, database)?;
    Ok(bytes.map(|bytes| ExportEnd { start: starts[first], head: END_HEAD, bytes }))
}

/// The whole export, or its end from the bubble `first`. `None` if there is no such bubble.
fn export_from(first: Option<&str>, id: &str, database: &Connection) -> rusqlite::Result<Option<Vec<u8>>> {
    let Some(row) = value(&format!("{CHAT_PREFIX}{id}"), database)? else { return Ok(None) };
    let row = String::from_utf8_lossy(&row);
    let damaged =
        |error| rusqlite::Error::ToSqlConversionFailure(format!("the row of chat {id} is damaged: {error}").into());
    let mut chat = fields_without_keys(&row).map_err(damaged)?;
    let summary: BTreeMap<_, _> = SUMMARY_FIELDS.iter().filter_map(|field| chat.remove_entry(*field)).collect();
    let headers = chat.get("fullConversationHeadersOnly").and_then(|headers| serde_json::from_str(headers.get()).ok());
    let headers: Lenient<Vec<Lenient<Header>>> = headers.unwrap_or_default();
    let listed: Vec<&str> = headers.items().filter_map(|header| header.bubble_id.text()).collect();

    let (mut export, mut unlisted) = (Vec::new(), Vec::new());
    let Some(skipped) = first.map_or(Some(0), |first| listed.iter().position(|id| *id == first)) else {
        return Ok(None);
    };
    if first.is_none() {
        unlisted = unlisted_bubbles(id, &listed, database)?;
        let has_inline_bubbles = chat.get("conversation").is_some_and(|bubbles| bubbles.get().contains('{'));
        if listed.is_empty() && unlisted.is_empty() && !has_inline_bubbles {
            return Ok(None);
        }
        export.extend(b"{\"chat\":");
        write_json(&mut export, &chat)?;
        export.extend(b",\"bubbles\":[");
    }
    let entries = unlisted.iter().map(|id| (&**id, false)).chain(listed[skipped..].iter().map(|&id| (id, true)));
    for (index, (bubble_id, is_listed)) in entries.enumerate() {
        export.extend(if index == 0 { &b"\n"[..] } else { b",\n" });
        let bubble = value(&format!("{BUBBLE_PREFIX}{id}:{bubble_id}"), database)?.map(|row| json_or_string(&row));
        write_json(&mut export, &Entry { id: bubble_id, is_listed, bubble })?;
    }
    export.extend(b"\n],\"id\":");
    write_json(&mut export, &id)?;
    export.extend(b",\"workspaceId\":");
    write_json(&mut export, &workspace_of(id, database)?)?;
    export.extend(b",\"summary\":");
    write_json(&mut export, &summary)?;
    export.extend(b"}\n");
    Ok(Some(export))
}

fn value(key: &str, database: &Connection) -> rusqlite::Result<Option<Vec<u8>>> {
    let mut query = database.prepare_cached("SELECT value FROM cursorDiskKV WHERE key = ?")?;
    let value = query.query_row([key], |row| Ok(row.get_ref(0)?.as_bytes().ok().map(<[u8]>::to_vec)));
    Ok(value.optional()?.flatten().filter(|value| !value.is_empty() && value != b"null"))
}

fn unlisted_bubbles(chat: &str, listed: &[&str], database: &Connection) -> rusqlite::Result<Vec<String>> {
    let (listed, [first, last]): (HashSet<&str>, _) = (listed.iter().copied().collect(), bubble_range(chat));
    let mut query = database.prepare_cached("SELECT key FROM cursorDiskKV WHERE key > ? AND key < ? ORDER BY key")?;
    let ids = query.query_map([&first, &last], |row| {
        let key = text_column(row, "key").unwrap_or_default();
        Ok(key.strip_prefix(&first).filter(|id| !listed.contains(id)).map(str::to_owned))
    })?;
    ids.filter_map(Result::transpose).collect()
}

fn workspace_of(chat: &str, database: &Connection) -> rusqlite::Result<Option<String>> {
    if !has_column(database, "composerHeaders", "workspaceId")? {
        return Ok(None);
    }
    let mut query = database.prepare_cached("SELECT workspaceId FROM composerHeaders WHERE composerId = ?")?;
    Ok(query.query_row([chat], |row| Ok(text_column(row, "workspaceId"))).optional()?.flatten())
}
