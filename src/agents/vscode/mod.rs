//! The chat of VS Code and its relatives: a document per chat, or a log of the operations that build one.

mod chat;
mod replay;
mod request;
mod subagent;
mod tools;
mod workspace;

use std::path::{Path, PathBuf};

use self::chat::ChatReader;
pub(super) use self::workspace::{WorkspaceReader, workspace_session};
use super::common::{application_folders, components};
use super::{Agent, Environment, Info, Reader, resume};
use crate::model::{Shape, Source};

const PRODUCTS: &[&str] = &["Code", "Code - Insiders", "VSCodium", "Positron"];
const SERVERS: [&str; 2] = [".vscode-server/data", ".vscode-server-insiders/data"];
const CHATS: &str = "chatSessions";
const CHATS_WITHOUT_FOLDER: &str = "emptyWindowChatSessions";

pub(super) struct VsCode;

static INFO: Info = Info {
    name: "vscode",
    parser_version: 1,
    variables: &["XDG_CONFIG_HOME"],
    root_within_home: None,
    files_beside_root: &[],
    prompt_command: None,
    resume_command: |_| None,
};

impl Agent for VsCode {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let servers = SERVERS.map(|server| environment.home().join(server));
        let users = application_folders(environment, PRODUCTS).into_iter().chain(servers).map(|it| it.join("User"));
        users
            .flat_map(|user| [user.join("workspaceStorage"), user.join("globalStorage").join(CHATS_WITHOUT_FOLDER)])
            .collect()
    }

    fn enters(&self, folder: &Path) -> bool {
        let folder = folder.strip_prefix("User").unwrap_or(folder);
        match components(folder.strip_prefix("workspaceStorage").unwrap_or(folder))[..] {
            [] | [_, CHATS] | ["globalStorage", CHATS_WITHOUT_FOLDER] => true,
            [name] => name != "chatEditingSessions",
            _ => false,
        }
    }

    fn source(&self, file: &Path) -> Option<Source> {
        if let Some(source) = WorkspaceReader::source(file) {
            return Some(source);
        }
        let name = match components(file)[..] {
            [.., CHATS | CHATS_WITHOUT_FOLDER, name] => name,
            // The root may also be the `User` folder. Its settings can hold keys, and unlike ids have no digit in their names.
            [name] if name.contains(|c: char| c.is_ascii_digit()) || name.ends_with(".jsonl") => name,
            _ => return None,
        };
        // A line of the log means nothing alone, so the log is read whole. It continues the document of its chat.
        match name.rsplit_once('.')? {
            (_, "jsonl") => Some(Source { rank: 1, ..Source::new(name, Shape::Document) }),
            (_, "json") => Some(Source::new(name, Shape::Document)),
            _ => None,
        }
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        if let Some(reader) = WorkspaceReader::of(file) {
            return resume(saved, reader);
        }
        let workspace = if let [.., workspace, CHATS, _] = components(file)[..] { Some(workspace) } else { None };
        resume(
            saved,
            ChatReader {
                file_stem: file.file_stem().unwrap_or_default().to_string_lossy().into(),
                workspace: workspace.map(workspace_session),
                is_log: file.extension().is_some_and(|extension| extension == "jsonl"),
            },
        )
    }
}
