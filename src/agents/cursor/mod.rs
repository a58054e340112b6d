//! Cursor: an export of each chat, without ids, models, tokens or the outcome of calls.

mod chat;
mod log;
mod text;

use std::path::{Path, PathBuf};

use super::common::{components, lies_along};
use super::{Agent, Environment, Reader, resume};
use crate::model::{Shape, Source};
use chat::Chat;

pub(super) struct Cursor;

impl Agent for Cursor {
    fn name(&self) -> &'static str {
        "cursor"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["CURSOR_CONFIG_DIR"]
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.path_or("CURSOR_CONFIG_DIR", ".cursor").join("projects")]
    }

    fn root_within_home(&self) -> Option<&'static str> {
        Some("projects")
    }

    fn enters(&self, folder: &Path) -> bool {
        lies_along(folder, &["projects", "*", "agent-transcripts", "*", "subagents"])
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let id = Location::of(file)?.id;
        match file.extension()?.to_str()? {
            "jsonl" => Some(Source { rank: 1, ..Source::new(format!("{id}.jsonl"), Shape::Log) }),
            "txt" => Some(Source::new(format!("{id}.txt"), Shape::Document)),
            _ => None,
        }
    }

    /// The text form words calls and reasoning differently, so not all of it would merge.
    fn successors(&self, file: &Path) -> Vec<PathBuf> {
        let log = file.with_extension("jsonl");
        match log.file_name() {
            Some(name) if log != file => vec![file.with_extension("").join(name), log],
            _ => Vec::new(),
        }
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        let chat = Chat::new(&Location::of(file).unwrap_or_default());
        if file.extension().is_some_and(|extension| extension == "txt") {
            resume(saved, text::TextReader(chat))
        } else {
            resume(saved, log::LogReader(chat))
        }
    }

    fn resume_command(&self, native_id: &str) -> Option<Vec<String>> {
        Some(["cursor-agent", "--resume", native_id].map(String::from).into())
    }
}

/// What the path of a transcript says, none of which is in the file.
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
