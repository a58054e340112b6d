//! The list of chats in a workspace's own database. Before Cursor 3, nothing else ties a chat to its directory.

use std::path::Path;

use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use crate::agents::common::{Database, Lenient, export_name, has_column, to_json};
use crate::agents::cursor::stores::LIST_EXTENSION;
use crate::agents::vscode::workspace_session;
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Digest, Fact, Part, SessionRef};

pub(crate) static WORKSPACE_DATABASE: Database =
    Database { is_known: |database| has_column(database, "ItemTable", "value"), parts, export, export_end: None };

#[derive(Serialize, Deserialize)]
struct List {
    workspace: String,
    chats: Vec<String>,
}

fn chats(database: &Connection) -> rusqlite::Result<Vec<String>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Row {
        all_composers: Lenient<Vec<Lenient<Chat>>>,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Chat {
        composer_id: Lenient<String>,
    }

    let row = database.query_row("SELECT value FROM ItemTable WHERE key = 'composer.composerData'", [], |row| {
        Ok(serde_json::from_slice::<Row>(row.get_ref(0)?.as_bytes().unwrap_or_default()).ok())
    });
    let chats = row.optional()?.flatten().into_iter().flat_map(|row| row.all_composers.into_items());
    Ok(chats.filter_map(|chat| chat.composer_id.0).collect())
}

fn parts(file: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    let id = file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned();
    let chats = chats(database)?;
    let version = chats.iter().fold(Digest::default(), Digest::and);
    Ok(Vec::from_iter((!chats.is_empty()).then(|| Part { file_name: export_name(&id, LIST_EXTENSION), id, version })))
}

fn export(part: &Part, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    to_json(&List { workspace: part.id.clone(), chats: chats(database)? })
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ListReader;

impl Reader for ListReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let List { workspace, chats } = serde_json::from_str(text)?;
        for chat in chats {
            out.enter(&SessionRef::new(chat));
            out.fact(Fact::CwdOf(workspace_session(&workspace)));
        }
        Ok(())
    }
}
