//! Pi, and its fork Oh My Pi: a log per session, whose entries form a tree.

mod line;
mod openclaw;
mod session;

use std::path::{Path, PathBuf};

use super::common::components;
use super::{Agent, Environment, Info, ProfileLayout, Reader, resume};
use crate::model::{Repeats, Shape, Source};
pub(super) use session::SessionReader;

pub(super) struct Pi;

static INFO: Info = Info {
    name: "pi",
    parser_version: 2,
    variables: &["PI_CODING_AGENT_SESSION_DIR", "PI_CODING_AGENT_DIR"],
    root_within_home: Some("sessions"),
    files_beside_root: &[],
    prompt_command: Some(&["pi"]),
    resume_command: |id| Some(["pi", "--session", id].map(String::from).into()),
};

impl Agent for Pi {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let own = environment
            .path("PI_CODING_AGENT_SESSION_DIR")
            .unwrap_or_else(|| environment.path_or("PI_CODING_AGENT_DIR", ".pi/agent").join("sessions"));
        vec![own, environment.home().join(".omp/agent/sessions")]
    }

    fn profile_layouts(&self) -> &'static [ProfileLayout] {
        const { &[ProfileLayout::at("agent/sessions"), ProfileLayout::at("sessions")] }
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
}
