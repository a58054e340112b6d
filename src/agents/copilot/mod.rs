//! GitHub Copilot CLI: one log of events per session, interleaved with the events of its subagents.

mod event;
mod log;
mod requests;
mod totals;
mod workspace;

use std::path::{Path, PathBuf};

use super::common::{components, matches_layout};
use super::{Agent, Environment, Info, ProfileLayout, Reader, resume};
use crate::model::{Repeats, SessionRef, Shape, Source};
use log::LogReader;
use requests::RequestReader;
use workspace::WorkspaceReader;

pub(super) struct Copilot;

static INFO: Info = Info {
    name: "copilot",
    parser_version: 2,
    variables: &["COPILOT_HOME"],
    root_within_home: Some("session-state"),
    files_beside_root: &[requests::FILE_NAME, requests::EXTENSION],
    prompt_command: Some(&["copilot", "--interactive"]),
    resume_command: |id| Some(vec!["copilot".into(), format!("--resume={id}")]),
};

impl Agent for Copilot {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.path_or("COPILOT_HOME", ".copilot").join("session-state")]
    }

    fn profile_layouts(&self) -> &'static [ProfileLayout] {
        const { &[ProfileLayout::at("session-state")] }
    }

    fn enters(&self, folder: &Path) -> bool {
        matches_layout(folder, &["session-state", "*"])
    }

    fn source(&self, file: &Path) -> Option<Source> {
        // Each call is logged twice: in the reply that requests it, and when it starts.
        let log = |name, rank| Source { rank, repeats: Repeats::Drop, ..Source::new(name, Shape::Log) };
        if file == Path::new(requests::FILE_NAME) {
            return Some(Source::companion(requests::FILE_NAME, Shape::Container(&requests::DATABASE)));
        }
        Some(match File::of(file)? {
            File::Requests(id) => Source { rank: 2, ..Source::companion(format!("{id}/usage.json"), Shape::Document) },
            File::Events(id) => log(format!("{id}/events.jsonl"), 1),
            File::FlatEvents(id) => log(format!("{id}.jsonl"), 0),
            File::Workspace(id) => Source::companion(format!("{id}/workspace.yaml"), Shape::Document),
        })
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        match File::of(file).unwrap_or(File::Events("")) {
            File::Events(id) | File::FlatEvents(id) => resume(saved, LogReader::new(id)),
            File::Workspace(id) => resume(saved, WorkspaceReader::new(id)),
            File::Requests(id) => resume(saved, RequestReader(SessionRef::new(id))),
        }
    }
}

/// A file, with the session id in its path.
enum File<'a> {
    Events(&'a str),
    /// The layout of early versions.
    FlatEvents(&'a str),
    Workspace(&'a str),
    /// The export of its rows in the database.
    Requests(&'a str),
}

impl<'a> File<'a> {
    fn of(file: &'a Path) -> Option<Self> {
        match components(file)[..] {
            [name] if name.ends_with(requests::EXTENSION) => name.strip_suffix(requests::EXTENSION).map(Self::Requests),
            [name] | ["session-state", name] => name.strip_suffix(".jsonl").map(Self::FlatEvents),
            [.., id, "events.jsonl"] => Some(Self::Events(id)),
            [.., id, "workspace.yaml"] => Some(Self::Workspace(id)),
            _ => None,
        }
    }
}
