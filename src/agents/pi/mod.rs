//! Pi, and its fork Oh My Pi: a log per session, whose entries form a tree.

mod line;
mod session;

use std::path::{Path, PathBuf};

use super::common::components;
use super::{Agent, Environment, Reader, resume};
use crate::model::{Repeats, Shape, Source};
use session::SessionReader;

pub(super) struct Pi;

impl Agent for Pi {
    fn name(&self) -> &'static str {
        "pi"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["PI_CODING_AGENT_SESSION_DIR", "PI_CODING_AGENT_DIR"]
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let own = environment
            .path("PI_CODING_AGENT_SESSION_DIR")
            .unwrap_or_else(|| environment.path_or("PI_CODING_AGENT_DIR", ".pi/agent").join("sessions"));
        vec![own, environment.home().join(".omp/agent/sessions")]
    }

    fn root_within_home(&self) -> Option<&'static str> {
        Some("sessions")
    }

    fn enters(&self, folder: &Path) -> bool {
        matches!(components(folder)[..], [] | [_] | ["sessions", _] | ["agent", "sessions"] | ["agent", "sessions", _])
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let (name, folder) = (file.file_name()?.to_str()?, file.parent()?);
        (name.ends_with(".jsonl") && self.enters(folder) && folder != Path::new("agent"))
            .then(|| Source { repeats: Repeats::Drop, ..Source::new(name, Shape::Log) })
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        resume(saved, SessionReader::new(file))
    }

    fn resume_command(&self, native_id: &str) -> Option<Vec<String>> {
        Some(["pi", "--session", native_id].map(String::from).into())
    }
}
