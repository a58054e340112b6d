//! Finds the chats that have changed.
//!
//! Cursor replaces a row to change it, which gives it the highest rowid. Rowids are in the index of keys, so most
//! chats are checked without reading their rows. In case a row is updated in place, the newest ones are hashed too.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension};

use super::{BUBBLE_PREFIX, CHAT_PREFIX, bubble_range};
use crate::agents::common::{export_name, has_column, text_column};
use crate::agents::cursor::stores::EDITOR_EXTENSION;
use crate::model::{Digest, Part};

/// The recent chats are those of the last rows.
const RECENT_ROWS: usize = 1024;
const RECENT_CHATS: usize = 32;

/// How many of the recent chats are hashed, and how much of each.
const HASHED_CHATS: usize = 8;
const HASHED_ROWS: usize = 64;
const HASHED_BYTES: usize = 256 << 10;

pub(super) fn parts(_: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    let mut chats = recent_chats(database)?;
    let recent: HashSet<String> = chats.iter().cloned().collect();
    let mut keys =
        database.prepare("SELECT key FROM cursorDiskKV WHERE key > 'composerData:' AND key < 'composerData;'")?;
    let mut rows = keys.query([])?;
    while let Some(row) = rows.next()? {
        let key = text_column(row, "key").unwrap_or_default();
        chats.extend(key.strip_prefix(CHAT_PREFIX).filter(|id| !recent.contains(*id)).map(str::to_owned));
    }
    parts_of(chats, recent.len(), database)
}

pub(super) fn recent_parts(_: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    parts_of(recent_chats(database)?, RECENT_CHATS, database)
}

/// The most recently written comes first.
fn recent_chats(database: &Connection) -> rusqlite::Result<Vec<String>> {
    let mut keys = database.prepare("SELECT key FROM cursorDiskKV ORDER BY rowid DESC LIMIT ?")?;
    let (mut rows, mut chats) = (keys.query([RECENT_ROWS])?, Vec::<String>::new());
    while let Some(row) = rows.next()?.filter(|_| chats.len() < RECENT_CHATS) {
        let key = row.get_ref(0)?.as_str().unwrap_or_default();
        let id = key.strip_prefix(CHAT_PREFIX).or_else(|| Some(key.strip_prefix(BUBBLE_PREFIX)?.rsplit_once(':')?.0));
        chats.extend(id.filter(|id| !chats.iter().any(|chat| chat == id)).map(str::to_owned));
    }
    Ok(chats)
}

/// The first `recent` of the chats are the recent ones.
fn parts_of(chats: Vec<String>, recent: usize, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    let updated_at = match has_column(database, "composerHeaders", "lastUpdatedAt")? {
        true => "(SELECT lastUpdatedAt FROM composerHeaders WHERE composerId = substr(?1, 14))",
        false => "NULL",
    };
    let mut query = database.prepare(&format!(
        "SELECT chat.rowid, octet_length(chat.value), {updated_at}, bubbles.*
         FROM cursorDiskKV chat, (SELECT count(*), sum(rowid) FROM cursorDiskKV WHERE key > ?2 AND key < ?3) bubbles
         WHERE chat.key = ?1"
    ))?;
    let mut parts = Vec::new();
    for (index, id) in chats.into_iter().enumerate() {
        let ([first, last], key) = (bubble_range(&id), format!("{CHAT_PREFIX}{id}"));
        let numbers =
            query.query_row([&key, &first, &last], |row| Ok([0, 1, 2, 3, 4].map(|column| row.get(column).ok())));
        let Some(numbers) = numbers.optional()? else { continue };
        let mut version =
            numbers.into_iter().fold(Digest::default(), |digest, number: Option<i64>| digest.and_number(number));
        if index < recent.min(HASHED_CHATS) {
            version = version.and_digest(newest_content(&key, &id, database)?);
        }
        parts.push(Part { file_name: export_name(&id, EDITOR_EXTENSION), id, version });
    }
    Ok(parts)
}

/// A hash of a chat's last bubbles and of its own row. Rows that exceed the budget count by their length.
fn newest_content(key: &str, id: &str, database: &Connection) -> rusqlite::Result<Digest> {
    let mut lengths = database.prepare_cached(
        "SELECT rowid, coalesce(octet_length(value), 0) FROM cursorDiskKV WHERE rowid IN (
             SELECT rowid FROM cursorDiskKV WHERE key > ?2 AND key < ?3 ORDER BY +rowid DESC LIMIT ?4
         ) OR key = ?1 ORDER BY +rowid DESC",
    )?;
    let mut values = database.prepare_cached("SELECT value FROM cursorDiskKV WHERE rowid = ?")?;
    let ([first, last], mut digest, mut budget) = (bubble_range(id), Digest::default(), HASHED_BYTES);
    for row in lengths.query_map((key, first, last, HASHED_ROWS), |row| row.try_into())? {
        let (rowid, length): (i64, usize) = row?;
        digest = digest.and(length.to_le_bytes());
        if let Some(left) = budget.checked_sub(length) {
            budget = left;
            digest = values.query_row([rowid], |row| Ok(digest.and(row.get_ref(0)?.as_bytes().unwrap_or_default())))?;
        }
    }
    Ok(digest)
}
