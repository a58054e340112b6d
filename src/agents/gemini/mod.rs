//! Gemini CLI: a document that is rewritten (`.json`), or a log of operations on it (`.jsonl`).

mod chat;
mod line;
mod project;

use std::path::{Path, PathBuf};

use super::common::{components, matches_layout};
use super::{Agent, Environment, Info, ProfileLayout, Reader, resume};
use crate::model::{Shape, Source};
use chat::ChatReader;
use project::{ListReader, RootReader};

const PROJECTS: &str = "projects.json";

pub(super) struct Gemini;

static INFO: Info = Info {
    name: "gemini",
    parser_version: 2,
    variables: &["GEMINI_CLI_HOME"],
    root_within_home: Some("tmp"),
    files_beside_root: &[PROJECTS],
    prompt_command: Some(&["gemini", "--prompt-interactive"]),
    resume_command: |id| (id != chat::SHARED_ID).then(|| ["gemini", "--resume", id].map(String::from).into()),
};

impl Agent for Gemini {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.path_or("GEMINI_CLI_HOME", "").join(".gemini/tmp")]
    }

    fn profile_layouts(&self) -> &'static [ProfileLayout] {
        const { &[ProfileLayout::at(".gemini/tmp")] }
    }

    fn enters(&self, folder: &Path) -> bool {
        matches_layout(folder, &["tmp", "*", "chats", "*"])
    }

    fn source(&self, file: &Path) -> Option<Source> {
        if file == Path::new(PROJECTS) {
            return Some(Source::companion(PROJECTS, Shape::IndexDocument));
        }
        if let Some(RootReader { folder }) = RootReader::of(file) {
            return Some(Source::companion(format!("{folder}/.project_root"), Shape::IndexDocument));
        }
        let name = Location::of(file)?.name();
        match file.extension()?.to_str()? {
            "json" => Some(Source::new(name, Shape::Document)),
            // Resuming a `.json` chat copies it into a log and leaves the old file, so the log ranks
            // higher.
            "jsonl" => Some(Source { rank: 1, ..Source::new(name, Shape::Log) }),
            _ => None,
        }
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        match RootReader::of(file) {
            Some(reader) => resume(saved, reader),
            None if file == Path::new(PROJECTS) => resume(saved, ListReader),
            None => resume(saved, ChatReader::new(&Location::of(file).unwrap_or_default())),
        }
    }
}

/// The parts of a chat's path.
#[derive(Default)]
struct Location<'a> {
    project: Option<&'a str>,
    parent: Option<&'a str>,
    file: &'a str,
}

impl<'a> Location<'a> {
    fn of(file: &'a Path) -> Option<Self> {
        let names = components(file);
        let (above, parent, file) = match names[..] {
            [ref above @ .., "chats", file] => (above, None, file),
            [ref above @ .., "chats", parent, file] => (above, Some(parent), file),
            [file] if file.starts_with("session-") => (&[][..], None, file),
            _ => return None,
        };
        Some(Self { project: above.last().copied(), parent, file })
    }

    /// A file name holds a minute and the start of the id. All the agent server's chats have the same
    /// id, so their names also need the project.
    fn name(&self) -> String {
        let scope = self.parent.or(self.project.filter(|_| self.file.contains("-a2a-serv")));
        scope.map_or_else(|| self.file.to_owned(), |scope| format!("{scope}/{}", self.file))
    }
}
