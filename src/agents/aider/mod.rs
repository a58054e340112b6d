//! Aider: one Markdown file in each project, to which every run adds a session.

mod blocks;
mod history;
mod run;

use std::path::{Path, PathBuf};

use self::history::History;
use self::run::RunReader;
use super::common::components;
use super::{Agent, Environment, Info, ProjectLayout, Reader, resume};
use crate::model::{SessionRef, Shape, Source};

const HISTORY: &str = ".aider.chat.history.md";

/// The export of a run is named `.aider.run.<id>.md`. Aider has git ignore all that begins with `.aider`.
const EXPORT_AFFIXES: (&str, &str) = (".aider.run.", ".md");

pub(super) struct Aider;

static INFO: Info = Info {
    name: "aider",
    parser_version: 1,
    variables: &[],
    root_within_home: None,
    files_beside_root: &[],
    prompt_command: None,
    // Aider can load a whole history file, but not one run of it.
    resume_command: |_| None,
};

impl Agent for Aider {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, _: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    fn project_layout(&self) -> Option<&'static ProjectLayout> {
        Some(&ProjectLayout { root: "", marker: HISTORY, list: None })
    }

    fn enters(&self, folder: &Path) -> bool {
        folder.as_os_str().is_empty()
    }

    fn source(&self, file: &Path) -> Option<Source> {
        match components(file)[..] {
            [HISTORY] => Some(Source::new(HISTORY, Shape::Container(&History))),
            [name] => id_in(name).map(|_| Source::new(name, Shape::Document)),
            _ => None,
        }
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        let id = components(file).pop().and_then(id_in).unwrap_or_default();
        resume(saved, RunReader(SessionRef::new(id)))
    }
}

fn id_in(name: &str) -> Option<&str> {
    name.strip_prefix(EXPORT_AFFIXES.0)?.strip_suffix(EXPORT_AFFIXES.1)
}
