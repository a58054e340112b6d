//! Continue: a document per session, shared by its editor extensions and its CLI.

mod history;
mod tools;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::history::HistoryReader;
use super::common::{Lenient, Time, components};
use super::{Agent, Environment, Info, Output, Reader, Unreadable, resume};
use crate::model::{SessionRef, Shape, Source};

const LIST: &str = "sessions.json";

pub(super) struct Continue;

static INFO: Info = Info {
    name: "continue",
    parser_version: 1,
    variables: &["CONTINUE_GLOBAL_DIR"],
    root_within_home: Some("sessions"),
    files_beside_root: &[],
    prompt_command: Some(&["cn"]),
    // `--resume` takes no id.
    resume_command: |id| Some(["cn", "--fork", id].map(String::from).into()),
};

impl Agent for Continue {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.path_or("CONTINUE_GLOBAL_DIR", ".continue").join("sessions")]
    }

    fn enters(&self, folder: &Path) -> bool {
        components(folder).is_empty()
    }

    fn source(&self, file: &Path) -> Option<Source> {
        match components(file)[..] {
            [LIST] => Some(Source::new(LIST, Shape::IndexDocument)),
            // The agent's own folder is the root if it has no `sessions` yet. Its settings hold API keys.
            ["config.json" | "package.json" | "tsconfig.json"] => None,
            [name] if name.ends_with(".json") && !name.starts_with('.') => Some(Source::new(name, Shape::Document)),
            _ => None,
        }
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        if file.ends_with(LIST) {
            return resume(saved, ListReader);
        }
        resume(saved, HistoryReader(SessionRef::new(file.file_stem().unwrap_or_default().to_string_lossy())))
    }
}

/// Reads the list of sessions, which has the only time that Continue records.
#[derive(Serialize, Deserialize)]
struct ListReader;

impl Reader for ListReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Listed {
            session_id: Lenient<String>,
            date_created: Time,
        }

        for listed in serde_json::from_str::<Vec<Lenient<Listed>>>(text)?.iter().filter_map(|it| it.as_ref()) {
            if let Some(id) = listed.session_id.text() {
                out.enter(&SessionRef::new(id));
                out.active_at(listed.date_created.0);
            }
        }
        Ok(())
    }
}
