//! The editor's `state.vscdb`, which has a row for each chat and one for each of its messages, called bubbles.
//!
//! The file can have tens of gigabytes, and `ItemTable` holds login tokens. So every query names its rows by key or
//! by rowid.

mod bubble;
mod chat;
mod export;
mod listing;
mod workspace;

pub(super) use self::chat::ExportReader;
pub(super) use self::workspace::{ListReader, WORKSPACE_DATABASE};
use crate::agents::common::{Database, LargeDatabase, has_column};

pub(super) static DATABASE: LargeDatabase = LargeDatabase {
    database: Database {
        is_known: |database| has_column(database, "cursorDiskKV", "value"),
        parts: listing::parts,
        export: export::export,
        export_end: Some(export::export_end),
    },
    recent_parts: listing::recent_parts,
};

const CHAT_PREFIX: &str = "composerData:";
const BUBBLE_PREFIX: &str = "bubbleId:";

/// The bounds of the keys of a chat's bubbles. SQLite uses no index for `LIKE`.
fn bubble_range(chat: &str) -> [String; 2] {
    [':', ';'].map(|end| format!("{BUBBLE_PREFIX}{chat}{end}"))
}
