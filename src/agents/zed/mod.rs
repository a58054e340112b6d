//! Zed's built-in agent: a database with one compressed document per thread.

mod database;
mod message;
mod thread;

use std::path::{Path, PathBuf};

use self::thread::ThreadReader;
use super::common::components;
use super::{Agent, Environment, Info, Reader, resume};
use crate::model::{Shape, Source};

const EXPORT_EXTENSION: &str = ".zed.json";

pub(super) struct Zed;

static INFO: Info = Info {
    name: "zed",
    parser_version: 1,
    variables: &["XDG_DATA_HOME", "FLATPAK_XDG_DATA_HOME"],
    root_within_home: Some("threads"),
    files_beside_root: &[],
    prompt_command: None,
    resume_command: |_| None,
};

impl Agent for Zed {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![
            environment.path_or("XDG_DATA_HOME", ".local/share").join("zed/threads"),
            environment.path_or("FLATPAK_XDG_DATA_HOME", ".var/app/dev.zed.Zed/data").join("zed/threads"),
            environment.home().join("Library/Application Support/Zed/threads"),
        ]
    }

    fn enters(&self, folder: &Path) -> bool {
        components(folder).is_empty()
    }

    fn source(&self, file: &Path) -> Option<Source> {
        match components(file)[..] {
            ["threads.db"] => Some(Source::new("zed/threads.db", Shape::Container(&database::DATABASE))),
            [name] if name.ends_with(EXPORT_EXTENSION) => Some(Source::new(name, Shape::Document)),
            _ => None,
        }
    }

    fn reader(&self, _: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        resume(saved, ThreadReader)
    }
}
