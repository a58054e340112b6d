//! Hermes Agent: an SQLite database for each profile. Older versions also wrote each session to files.

mod conversation;
mod database;
mod session;

use std::path::{Path, PathBuf};

use self::session::SessionReader;
use super::common::components;
use super::{Agent, Environment, Info, ProfileLayout, Reader, Recovery, resume};
use crate::model::{Shape, Source};

const DATABASE: &str = "state.db";
const EXPORT_EXTENSION: &str = ".hermes.json";

pub(super) struct Hermes;

static INFO: Info = Info {
    name: "hermes",
    parser_version: 1,
    variables: &["HERMES_HOME"],
    root_within_home: None,
    files_beside_root: &[],
    prompt_command: None,
    resume_command: |id| Some(["hermes", "--resume", id].map(String::from).into()),
};

impl Agent for Hermes {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.path_or("HERMES_HOME", ".hermes")]
    }

    fn profile_layouts(&self) -> &'static [ProfileLayout] {
        &[ProfileLayout { root: "", marker: "sessions" }]
    }

    fn enters(&self, folder: &Path) -> bool {
        matches!(
            components(folder)[..],
            [] | ["sessions"] | ["profiles"] | ["profiles", _] | ["profiles", _, "sessions"]
        )
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let name = file.file_name()?.to_str()?;
        if name == DATABASE {
            return Some(Source::new("hermes/state.db", Shape::Container(&database::DATABASE)));
        }
        let rank = match SessionReader::of(file)? {
            SessionReader::Export => 2,
            SessionReader::Lines(_) => 1,
            SessionReader::Snapshot(_) => 0,
        };
        Some(Source { rank, ..Source::new(name, Shape::Document) })
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        resume(saved, SessionReader::of(file).unwrap_or(SessionReader::Export))
    }

    fn recovery(&self, _: &str, transcript: &Path) -> Recovery {
        match components(transcript)[..] {
            [.., "profiles", _, DATABASE] => {
                Recovery::Unsupported("it is in a profile, and the resume command opens only the default one")
            }
            [.., DATABASE] => Recovery::WhileInDatabase,
            _ => Recovery::Impossible,
        }
    }
}
