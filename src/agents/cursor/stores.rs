//! Classifies Cursor's databases, the files beside them, and their exports.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::value::RawValue;

use super::{cli, editor};
use crate::agents::common::components;
use crate::agents::vscode::WorkspaceReader;
use crate::agents::{Reader, resume};
use crate::model::{SessionRef, Shape, Source};

pub(super) const EDITOR_EXTENSION: &str = ".cursor-editor.json";
pub(super) const CLI_EXTENSION: &str = ".cursor-cli.json";
pub(super) const LIST_EXTENSION: &str = ".cursor-chats.json";

pub(super) enum StoreFile<'a> {
    EditorDatabase,
    EditorExport,
    Workspace,
    /// The database of one workspace, with its id.
    WorkspaceDatabase(&'a str),
    WorkspaceExport,
    CliDatabase(&'a str),
    CliExport,
    CliDescription(&'a str),
}

impl<'a> StoreFile<'a> {
    pub fn at(file: &'a Path) -> Option<Self> {
        Some(match components(file)[..] {
            ["globalStorage", "state.vscdb"] | ["state.vscdb"] => Self::EditorDatabase,
            ["workspaceStorage", id, "state.vscdb"] => Self::WorkspaceDatabase(id),
            ["workspaceStorage", _, "workspace.json"] => Self::Workspace,
            [.., id, "store.db"] => Self::CliDatabase(id),
            [.., _, id, "meta.json"] if !file.starts_with("workspaceStorage") => Self::CliDescription(id),
            [.., name] if name.ends_with(EDITOR_EXTENSION) => Self::EditorExport,
            [.., name] if name.ends_with(CLI_EXTENSION) => Self::CliExport,
            [.., name] if name.ends_with(LIST_EXTENSION) => Self::WorkspaceExport,
            _ => return None,
        })
    }

    pub fn source(&self, file: &Path) -> Option<Source> {
        let name = file.file_name()?.to_str()?;
        Some(match self {
            Self::EditorDatabase => Source::new(name, Shape::Container(&editor::DATABASE)),
            Self::CliDatabase(id) => Source::new(format!("{id}/{name}"), Shape::Container(&cli::DATABASE)),
            Self::EditorExport => Source { rank: Source::FULL_RANK, ..Source::new(name, Shape::Document) },
            Self::CliExport => {
                Source { rank: Source::FULL_RANK_WITH_SHARED_KEYS, ..Source::new(name, Shape::Document) }
            }
            Self::Workspace => WorkspaceReader::source(file)?,
            Self::WorkspaceDatabase(id) => {
                Source::companion(format!("{id}/{name}"), Shape::Container(&editor::WORKSPACE_DATABASE))
            }
            Self::WorkspaceExport => Source::new(name, Shape::IndexDocument),
            Self::CliDescription(id) => Source::companion(format!("{id}/{name}"), Shape::Document),
        })
    }

    pub fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        match (self, WorkspaceReader::of(file)) {
            (_, Some(workspace)) => resume(saved, workspace),
            (Self::WorkspaceExport, _) => resume(saved, editor::ListReader),
            (Self::CliExport, _) => resume(saved, cli::ExportReader),
            (Self::CliDescription(id), _) => resume(saved, cli::DescriptionReader(SessionRef::new(*id))),
            _ => resume(saved, editor::ExportReader),
        }
    }
}

/// The fields of a chat's row, without the keys with which Cursor encrypts what it sends.
pub(super) fn fields_without_keys(row: &str) -> serde_json::Result<BTreeMap<String, &RawValue>> {
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(row)?;
    fields.retain(|name, _| !name.ends_with("EncryptionKey"));
    Ok(fields)
}
