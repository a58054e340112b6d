//! Cline: a session store for its CLI, and the task folders of its editor extension.

mod manifest;
mod messages;
mod tools;

use std::path::{Path, PathBuf};

use super::common::components;
use super::tasks::{self, Extension};
use super::{Agent, Environment, Info, ProfileLayout, Reader, resume};
use crate::model::{SessionRef, Shape, Source};
use manifest::ManifestReader;
use messages::MessagesReader;

pub(super) struct Cline;

static INFO: Info = Info {
    name: "cline",
    parser_version: 2,
    variables: &["CLINE_SESSION_DATA_DIR", "CLINE_DATA_DIR", "CLINE_DIR", "XDG_CONFIG_HOME"],
    root_within_home: None,
    files_beside_root: &[],
    prompt_command: None,
    // A task, whose id is a timestamp, can be resumed only in the editor.
    resume_command: |id| {
        let is_task = id.bytes().all(|byte| byte.is_ascii_digit());
        (!is_task).then(|| ["cline", "--id", id].map(String::from).into())
    },
};

impl Agent for Cline {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let data = (environment.path("CLINE_DATA_DIR"))
            .unwrap_or_else(|| environment.path_or("CLINE_DIR", ".cline").join("data"));
        let sessions = environment.path("CLINE_SESSION_DATA_DIR").unwrap_or_else(|| data.join("sessions"));
        [sessions].into_iter().chain(Extension::Cline.roots(environment)).collect()
    }

    fn profile_layouts(&self) -> &'static [ProfileLayout] {
        const { &[ProfileLayout::at("data/sessions")] }
    }

    fn enters(&self, folder: &Path) -> bool {
        let folder = folder.strip_prefix("data").unwrap_or(folder);
        tasks::enters(folder) || matches!(components(folder)[..], ["sessions", _])
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let Some(stored) = StoreFile::of(file) else { return tasks::source(file) };
        Some(match stored {
            StoreFile::Manifest(id) => Source::companion(format!("{id}.json"), Shape::Document),
            StoreFile::Messages { folder, stem } => {
                Source::new(format!("{folder}/{stem}.messages.json"), Shape::Document)
            }
        })
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        match StoreFile::of(file) {
            Some(StoreFile::Manifest(id)) => resume(saved, ManifestReader(SessionRef::new(id))),
            Some(StoreFile::Messages { folder, stem }) => resume(saved, MessagesReader::new(folder, stem)),
            None => Extension::Cline.reader(file, saved),
        }
    }
}

/// A file of the session store. Each session has a folder named by its id.
enum StoreFile<'a> {
    Manifest(&'a str),
    /// The session's own messages if the stem equals the folder's name, else a subagent's.
    Messages {
        folder: &'a str,
        stem: &'a str,
    },
}

impl<'a> StoreFile<'a> {
    fn of(file: &'a Path) -> Option<Self> {
        let [.., folder, name] = components(file)[..] else { return None };
        match name.strip_suffix(".messages.json") {
            Some(stem) => (!stem.ends_with(".compaction")).then_some(Self::Messages { folder, stem }),
            None => (name.strip_suffix(".json") == Some(folder)).then_some(Self::Manifest(folder)),
        }
    }
}
