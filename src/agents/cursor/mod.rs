//! Cursor: the databases of its editor and its CLI, and a transcript of most chats, which lacks ids, models, tokens and
//! the outcome of calls. A transcript adds only what the database lacks.

mod chat;
mod cli;
mod editor;
mod log;
mod stores;
mod text;

use std::path::{Path, PathBuf};

use super::common::{application_folders, components, matches_layout};
use super::{Agent, Environment, Info, ProfileLayout, Reader, Recovery, resume};
use crate::model::{Shape, Source};
use chat::Chat;
use stores::StoreFile;

pub(super) struct Cursor;

static INFO: Info = Info {
    name: "cursor",
    parser_version: 2,
    variables: &["CURSOR_CONFIG_DIR", "XDG_CONFIG_HOME"],
    root_within_home: None,
    files_beside_root: &[],
    prompt_command: Some(&["cursor-agent"]),
    resume_command: |id| Some(["cursor-agent", "--resume", id].map(String::from).into()),
};

impl Agent for Cursor {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let own = environment.path_or("CURSOR_CONFIG_DIR", ".cursor");
        let in_settings = environment.path_or("XDG_CONFIG_HOME", ".config").join("cursor/chats");
        let editor = application_folders(environment, &["Cursor/User"]);
        [own.join("chats"), own.join("projects"), in_settings].into_iter().chain(editor).collect()
    }

    fn profile_layouts(&self) -> &'static [ProfileLayout] {
        const { &[ProfileLayout::at("projects"), ProfileLayout::at("chats")] }
    }

    fn enters(&self, folder: &Path) -> bool {
        let is_hash = |name: &str| name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        match components(folder)[..] {
            ["History"] => false,
            ["workspaceStorage", _] => true,
            [hash, _] | ["chats", hash] | ["chats", hash, _] if is_hash(hash) => true,
            _ => matches_layout(folder, &["projects", "*", "agent-transcripts", "*", "subagents"]),
        }
    }

    fn source(&self, file: &Path) -> Option<Source> {
        if let Some(stored) = StoreFile::at(file) {
            return stored.source(file);
        }
        let id = Location::of(file)?.id;
        let source = match file.extension()?.to_str()? {
            "jsonl" => Source { rank: 1, ..Source::new(format!("{id}.jsonl"), Shape::Log) },
            "txt" => {
                Source { successors: Some(logs_of_same_chat), ..Source::new(format!("{id}.txt"), Shape::Document) }
            }
            _ => return None,
        };
        Some(Source { is_fallback: true, ..source })
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        if let Some(stored) = StoreFile::at(file) {
            return stored.reader(file, saved);
        }
        let chat = Chat::new(&Location::of(file).unwrap_or_default());
        if file.extension().is_some_and(|extension| extension == "txt") {
            resume(saved, text::TextReader(chat))
        } else {
            resume(saved, log::LogReader(chat))
        }
    }

    fn recovery(&self, _: &str, transcript: &Path) -> Recovery {
        match components(transcript).pop() {
            Some("store.db") => Recovery::WhileInDatabase,
            Some("state.vscdb") => Recovery::Unsupported("it is a chat of the editor, which no command can open"),
            _ => Recovery::Impossible,
        }
    }
}

/// Where the `.jsonl` of a `.txt` transcript may be. The two formats write calls and reasoning
/// differently, so reading both would store some records twice.
fn logs_of_same_chat(text_file: &Path) -> Vec<PathBuf> {
    let flat = text_file.with_extension("jsonl");
    let nested = flat.file_name().map(|name| text_file.with_extension("").join(name));
    nested.into_iter().chain([flat]).collect()
}

/// The ids and the slug in a transcript's path. The file itself has none of them.
#[derive(Default)]
struct Location<'a> {
    id: &'a str,
    parent: Option<&'a str>,
    /// The working directory, with dashes for its separators.
    slug: Option<&'a str>,
}

impl<'a> Location<'a> {
    fn of(file: &'a Path) -> Option<Self> {
        let (names, id) = (components(file), file.file_stem()?.to_str()?);
        let transcripts = names.iter().rposition(|name| *name == "agent-transcripts");
        let parent = match names[transcripts.map_or(0, |index| index + 1)..] {
            [_] => None,
            [folder, _] if folder == id => None,
            [parent, "subagents", _] => Some(parent),
            _ => return None,
        };
        let slug = transcripts.and_then(|index| names[..index].last().copied());
        Some(Self { id, parent, slug })
    }
}
