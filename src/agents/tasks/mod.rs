//! The task folders that the editor extensions of Cline, Roo Code and Kilo write.

mod call;
mod entry;
mod history;
mod messages;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::common::{application_folders, components};
use super::{Environment, Reader, resume};
use crate::model::{SessionRef, Shape, Source};
use history::{IndexReader, ItemReader, RequestsReader, StoreOnlyReader};
use messages::MessagesReader;

const EDITORS: &[&str] = &["Code", "Code - Insiders", "VSCodium", "Cursor"];
/// Folders to skip beside those of tasks and sessions. `checkpoints` holds git repositories.
const SKIPPED_FOLDERS: &[&str] = &["cache", "checkpoints", "db", "logs", "puppeteer", "settings", "workspaces"];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Extension {
    Cline,
    Roo,
    Kilo,
}

impl Extension {
    /// The extension's storage folder in each editor on Linux and macOS, and on a remote server.
    pub fn roots(self, environment: &Environment) -> Vec<PathBuf> {
        let id = match self {
            Self::Cline => "saoudrizwan.claude-dev",
            Self::Roo => "rooveterinaryinc.roo-cline",
            Self::Kilo => "kilocode.kilo-code",
        };
        (application_folders(environment, EDITORS).into_iter())
            .chain([environment.home().join(".vscode-server/data")])
            .map(|editor| editor.join("User/globalStorage").join(id))
            .collect()
    }

    pub fn reader(self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        match File::of(file).unwrap_or(File::Index) {
            File::Messages(task) => resume(saved, MessagesReader::new(self, task)),
            File::Item(task) => resume(saved, ItemReader(SessionRef::new(task))),
            File::StoreOnly(task) if self == Self::Kilo && file.ends_with("api_conversation_history.json") => {
                resume(saved, RequestsReader(SessionRef::new(task)))
            }
            File::StoreOnly(task) => resume(saved, StoreOnlyReader(SessionRef::new(task))),
            File::Index => resume(saved, IndexReader),
        }
    }
}

/// `folder` is relative to the extension's storage folder or to a folder of tasks.
pub(super) fn enters(folder: &Path) -> bool {
    match components(folder)[..] {
        [name] => !SKIPPED_FOLDERS.contains(&name),
        [] | ["tasks", _] => true,
        _ => false,
    }
}

pub(super) fn source(file: &Path) -> Option<Source> {
    let name = |task| Some(format!("{task}/{}", file.file_name()?.to_str()?));
    Some(match File::of(file)? {
        File::Messages(task) => Source::new(name(task)?, Shape::Document),
        File::Item(task) | File::StoreOnly(task) => Source::companion(name(task)?, Shape::Document),
        File::Index => Source::companion("taskHistory.json", Shape::IndexDocument),
    })
}

/// A file, with the id of its task.
enum File<'a> {
    Messages(&'a str),
    /// Roo's description of one task.
    Item(&'a str),
    /// Stored because resuming the task needs it. It repeats the conversation, so it yields no records.
    StoreOnly(&'a str),
    /// Cline's descriptions of all tasks.
    Index,
}

impl<'a> File<'a> {
    /// Only exact names count, since temporary files end in `.json` too.
    fn of(file: &'a Path) -> Option<Self> {
        match components(file)[..] {
            [.., "taskHistory.json"] => Some(Self::Index),
            [.., task, "ui_messages.json"] => Some(Self::Messages(task)),
            [.., task, "history_item.json"] => Some(Self::Item(task)),
            [.., task, "api_conversation_history.json" | "context_history.json" | "task_metadata.json"] => {
                Some(Self::StoreOnly(task))
            }
            _ => None,
        }
    }
}
