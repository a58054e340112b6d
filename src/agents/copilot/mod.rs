//! GitHub Copilot CLI: a log of events per session, with those of its subagents in between.

mod event;
mod events;
mod totals;
mod workspace;

use std::path::{Path, PathBuf};

use super::common::{components, lies_along};
use super::{Agent, Environment, Reader, resume};
use crate::model::{Repeats, Shape, Source};
use events::EventReader;
use workspace::WorkspaceReader;

pub(super) struct Copilot;

impl Agent for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn parser_version(&self) -> u32 {
        1
    }

    fn variables(&self) -> &'static [&'static str] {
        &["COPILOT_HOME"]
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.path_or("COPILOT_HOME", ".copilot").join("session-state")]
    }

    fn root_within_home(&self) -> Option<&'static str> {
        Some("session-state")
    }

    fn enters(&self, folder: &Path) -> bool {
        lies_along(folder, &["session-state", "*"])
    }

    fn source(&self, file: &Path) -> Option<Source> {
        // A call is announced twice: by the reply that asks for it, and when it starts.
        let log =
            |name, rank| Source { rank, repeats: Repeats::Drop, ..Source::new(name, Shape::Log) };
        Some(match File::of(file)? {
            File::Events(id) => log(format!("{id}/events.jsonl"), 1),
            File::FlatEvents(id) => log(format!("{id}.jsonl"), 0),
            File::Workspace(id) => {
                Source::companion(format!("{id}/workspace.yaml"), Shape::Document)
            }
        })
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        match File::of(file).unwrap_or(File::Events("")) {
            File::Events(id) | File::FlatEvents(id) => resume(saved, EventReader::new(id)),
            File::Workspace(id) => resume(saved, WorkspaceReader::new(id)),
        }
    }

    fn resume_command(&self, native_id: &str) -> Option<Vec<String>> {
        Some(vec!["copilot".into(), format!("--resume={native_id}")])
    }
}

/// A file, with the session id in its path.
enum File<'a> {
    Events(&'a str),
    /// The layout of early versions.
    FlatEvents(&'a str),
    Workspace(&'a str),
}

impl<'a> File<'a> {
    fn of(file: &'a Path) -> Option<Self> {
        match components(file)[..] {
            [name] | ["session-state", name] => name.strip_suffix(".jsonl").map(Self::FlatEvents),
            [.., id, "events.jsonl"] => Some(Self::Events(id)),
            [.., id, "workspace.yaml"] => Some(Self::Workspace(id)),
            _ => None,
        }
    }
}
