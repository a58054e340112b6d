//! Goose: one SQLite database. Versions before 1.10 had a file per session, which later ones imported.

mod database;
mod session;

use std::path::{Path, PathBuf};

use self::session::SessionReader;
use super::common::components;
use super::{Agent, Environment, Info, Reader, Recovery, resume};
use crate::model::{Shape, Source};

const DATABASE: &str = "sessions.db";
const EXPORT_EXTENSION: &str = ".goose.json";

pub(super) struct Goose;

static INFO: Info = Info {
    name: "goose",
    parser_version: 1,
    variables: &["GOOSE_PATH_ROOT", "XDG_DATA_HOME"],
    root_within_home: Some("sessions"),
    files_beside_root: &[],
    prompt_command: None,
    resume_command: |id| Some(["goose", "session", "--resume", "--session-id", id].map(String::from).into()),
};

impl Agent for Goose {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let data = environment.path_or("XDG_DATA_HOME", ".local/share");
        let own = environment.path("GOOSE_PATH_ROOT").map_or_else(|| data.join("goose"), |root| root.join("data"));
        let others = [data.join("Block/goose"), environment.home().join("Library/Application Support/goose")];
        [own].iter().chain(&others).map(|folder| folder.join("sessions")).collect()
    }

    fn enters(&self, folder: &Path) -> bool {
        folder.as_os_str().is_empty()
    }

    fn source(&self, file: &Path) -> Option<Source> {
        match components(file)[..] {
            [DATABASE] => Some(Source::new("goose/sessions.db", Shape::Container(&database::DATABASE))),
            [name] if name.ends_with(EXPORT_EXTENSION) => {
                Some(Source { rank: 1, ..Source::new(name, Shape::Document) })
            }
            [name] if name.ends_with(".jsonl") => Some(Source::new(name, Shape::Document)),
            _ => None,
        }
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        resume(
            saved,
            name.strip_suffix(".jsonl").map_or(SessionReader::Export, |id| SessionReader::File(id.to_owned())),
        )
    }

    fn recovery(&self, _: &str, transcript: &Path) -> Recovery {
        if transcript.ends_with(DATABASE) { Recovery::WhileInDatabase } else { Recovery::Impossible }
    }
}
