//! Kilo Code, which is a fork of OpenCode and was earlier one of Roo Code.

use std::path::{Path, PathBuf};

use super::common::{components, is_uuid};
use super::opencode::{self, OpenCode};
use super::tasks::{self, Extension};
use super::{Agent, Environment, Info, Reader, Recovery};
use crate::model::Source;

pub(super) struct Kilo;

static INFO: Info = Info {
    name: "kilo",
    parser_version: 1,
    variables: &["XDG_DATA_HOME", "KILO_DB", "XDG_CONFIG_HOME"],
    root_within_home: None,
    files_beside_root: &[],
    prompt_command: Some(&["kilo", "--prompt"]),
    // An old task can be resumed only in the editor.
    resume_command: |id| id.starts_with("ses_").then(|| ["kilo", "--session", id].map(String::from).into()),
};

impl Agent for Kilo {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let old_cli = environment.home().join(".kilocode/cli/global");
        [opencode::roots(environment, "kilo", "KILO_DB"), Extension::Kilo.roots(environment), vec![old_cli]].concat()
    }

    fn enters(&self, folder: &Path) -> bool {
        match components(folder)[..] {
            ["tasks"] | ["tasks", _] => true,
            [task] if is_uuid(task) => true,
            _ => OpenCode.enters(folder),
        }
    }

    fn source(&self, file: &Path) -> Option<Source> {
        tasks::source(file).or_else(|| OpenCode.source(file))
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        if tasks::source(file).is_some() { Extension::Kilo.reader(file, saved) } else { OpenCode.reader(file, saved) }
    }

    fn recovery(&self, native_id: &str, _: &Path) -> Recovery {
        opencode::recovery(native_id, &["kilo", "import"])
    }
}
