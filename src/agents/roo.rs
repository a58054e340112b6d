//! Roo Code, a fork of Cline's editor extension that kept its task folders.

use std::path::{Path, PathBuf};

use super::tasks::{self, Extension};
use super::{Agent, Environment, Info, Reader};
use crate::model::Source;

pub(super) struct Roo;

static INFO: Info = Info {
    name: "roo",
    parser_version: 2,
    variables: &["XDG_CONFIG_HOME"],
    root_within_home: None,
    files_beside_root: &[],
    prompt_command: None,
    resume_command: |_| None,
};

impl Agent for Roo {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        Extension::Roo.roots(environment)
    }

    fn enters(&self, folder: &Path) -> bool {
        tasks::enters(folder)
    }

    fn source(&self, file: &Path) -> Option<Source> {
        tasks::source(file)
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        Extension::Roo.reader(file, saved)
    }
}
