//! Cursor: an export of each chat, without ids, models, tokens or the outcome of calls.

mod chat;
mod log;
mod text;

use std::path::{Path, PathBuf};

use super::common::{components, matches_layout};
use super::{Agent, Environment, Info, ProfileLayout, Reader, Recovery, resume};
use crate::model::{Shape, Source};
use chat::Chat;

pub(super) struct Cursor;

static INFO: Info = Info {
    name: "cursor",
    parser_version: 2,
    variables: &["CURSOR_CONFIG_DIR"],
    root_within_home: Some("projects"),
    files_beside_root: &[],
    prompt_command: Some(&["cursor-agent"]),
    resume_command: |id| Some(["cursor-agent", "--resume", id].map(String::from).into()),
};

impl Agent for Cursor {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.path_or("CURSOR_CONFIG_DIR", ".cursor").join("projects")]
    }

    fn profile_layouts(&self) -> &'static [ProfileLayout] {
        const { &[ProfileLayout::at("projects")] }
    }

    fn enters(&self, folder: &Path) -> bool {
        matches_layout(folder, &["projects", "*", "agent-transcripts", "*", "subagents"])
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let id = Location::of(file)?.id;
        match file.extension()?.to_str()? {
            "jsonl" => Some(Source { rank: 1, ..Source::new(format!("{id}.jsonl"), Shape::Log) }),
            "txt" => Some(Source {
                successors: Some(logs_of_same_chat),
                ..Source::new(format!("{id}.txt"), Shape::Document)
            }),
            _ => None,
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

    fn recovery(&self, _: &str, _: &Path) -> Recovery {
        Recovery::Impossible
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
