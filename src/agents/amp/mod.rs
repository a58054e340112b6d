//! Amp: a document per thread. Current versions keep threads on Amp's servers, and write these only on request.

mod thread;

use std::path::{Path, PathBuf};

use self::thread::ThreadReader;
use super::{Agent, Environment, Info, Reader, resume};
use crate::model::{SessionRef, Shape, Source};

pub(super) struct Amp;

static INFO: Info = Info {
    name: "amp",
    parser_version: 1,
    variables: &["XDG_DATA_HOME"],
    root_within_home: Some("threads"),
    files_beside_root: &[],
    prompt_command: None,
    resume_command: |id| Some(["amp", "threads", "continue", id].map(String::from).into()),
};

impl Agent for Amp {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.path_or("XDG_DATA_HOME", ".local/share").join("amp/threads")]
    }

    fn enters(&self, folder: &Path) -> bool {
        folder.as_os_str().is_empty()
    }

    /// The name must be a thread's id, since the folder above `threads` has credentials in JSON files.
    fn source(&self, file: &Path) -> Option<Source> {
        let name = file.file_name()?.to_str()?;
        (name.starts_with("T-") && name.ends_with(".json")).then(|| Source::new(name, Shape::Document))
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        resume(saved, ThreadReader(SessionRef::new(file.file_stem().unwrap_or_default().to_string_lossy())))
    }
}
