//! Reads the files that hold what the logs lack: a conversation's title, directory, parent and tokens.

use std::collections::BTreeMap;
use std::path::Path;

use percent_encoding::percent_decode_str;
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use super::generations;
use crate::agents::common::{Database, Lenient, has_column, is_plain_name, string_after, text_column, to_json};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Digest, Fact, Part, SessionRef, TitleRank};

pub(super) const SUMMARY_EXTENSION: &str = "summary.json";
pub(super) static SUMMARIES: Database = Database {
    is_known: |database| has_column(database, "conversation_summaries", "conversation_id"),
    parts: list_summaries,
    export: export_summary,
    export_end: None,
};

#[derive(Serialize, Deserialize)]
pub(super) enum Companion {
    /// The export of a conversation's own database.
    Generations(SessionRef),
    /// The export of its row in `conversation_summaries.db`.
    Summary(SessionRef),
    /// Protobuf text with a title.
    Annotation(SessionRef),
    /// A file in the parent's folder, named after the child.
    Subagent { child: SessionRef, parent: SessionRef },
    /// The CLI's prompt history.
    History,
    /// The latest conversation of each directory.
    Latest,
}

impl Reader for Companion {
    fn session(&self) -> Option<SessionRef> {
        match self {
            Self::Generations(session)
            | Self::Summary(session)
            | Self::Annotation(session)
            | Self::Subagent { child: session, .. } => Some(session.clone()),
            Self::History | Self::Latest => None,
        }
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        match self {
            Self::Generations(_) => generations::read(text, out)?,
            Self::Summary(_) => serde_json::from_str::<Summary>(text)?.describe(out),
            Self::Annotation(_) => out.title(TitleRank::Chosen, string_after(text, "title:")),
            Self::Subagent { parent, .. } => out.fact(Fact::Parent(parent.clone())),
            Self::History => {
                let entry: HistoryEntry = serde_json::from_str(text)?;
                if let (Some(id), Some(cwd)) = (entry.conversation_id.text(), entry.workspace.owned()) {
                    out.enter(&SessionRef::new(id));
                    out.fact(Fact::Cwd(cwd));
                }
            }
            Self::Latest => {
                for (cwd, id) in serde_json::from_str::<BTreeMap<String, Lenient<String>>>(text)? {
                    if let Some(id) = id.text() {
                        out.enter(&SessionRef::new(id));
                        out.fact(Fact::Cwd(cwd));
                    }
                }
            }
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HistoryEntry {
    conversation_id: Lenient<String>,
    workspace: Lenient<String>,
}

#[derive(Serialize, Deserialize)]
struct Summary {
    title: Option<String>,
    /// A JSON list of `file:` URIs.
    workspace_uris: Option<String>,
    parent_conversation_id: Option<String>,
}

impl Summary {
    fn export(row: &Row) -> rusqlite::Result<Vec<u8>> {
        to_json(&Self {
            title: text_column(row, "title"),
            workspace_uris: text_column(row, "workspace_uris"),
            parent_conversation_id: text_column(row, "parent_conversation_id"),
        })
    }

    fn describe(self, out: &mut Output) {
        let workspace = self.workspace_uris.and_then(|list| string_after(&list, "["));
        let path = workspace.as_deref().and_then(|uri| uri.strip_prefix("file://"));
        out.facts([
            self.title.map(|title| Fact::Title(TitleRank::Chosen, title)),
            path.map(|path| Fact::Cwd(percent_decode_str(path).decode_utf8_lossy().into())),
            self.parent_conversation_id.map(SessionRef::new).map(Fact::Parent),
        ]);
    }
}

fn list_summaries(_: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
    let mut parts = Vec::new();
    let mut statement = database.prepare("SELECT * FROM conversation_summaries")?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        if let Some(id) = text_column(row, "conversation_id").filter(|id| is_plain_name(id)) {
            let file_name = format!("{id}.{SUMMARY_EXTENSION}");
            parts.push(Part { id, file_name, version: Digest::of(Summary::export(row)?) });
        }
    }
    Ok(parts)
}

fn export_summary(part: &Part, database: &Connection) -> rusqlite::Result<Vec<u8>> {
    let query = "SELECT * FROM conversation_summaries WHERE conversation_id = ?1";
    database.query_row(query, [&part.id], Summary::export)
}
