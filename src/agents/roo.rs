//! Roo Code, a fork of Cline's editor extension that kept its task folders.

use std::path::{Path, PathBuf};

use super::tasks::{self, Extension};
use super::{Agent, Environment, Reader};
use crate::model::Source;

pub(super) struct Roo;

impl Agent for Roo {
    fn name(&self) -> &'static str {
        "roo"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["XDG_CONFIG_HOME"]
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
