//! Agents that write another agent's format in a folder of their own.

use std::io::BufRead;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::claude::{self, Claude};
use super::codex::{self, Codex};
use super::common::{Lenient, application_folders};
use super::opencode::{self, OpenCode};
use super::{Agent, Environment, Info, Output, Reader, Recovery, Unreadable, resume};
use crate::model::{Fact, SessionRef, Shape, Source, TitleRank};

/// An agent that is read as `LIKE` is, but for the methods that it overrides.
trait Relative: Sync {
    const LIKE: &'static dyn Agent;
    const INFO: &'static Info;

    fn roots(environment: &Environment) -> Vec<PathBuf>;

    fn enters(folder: &Path) -> bool {
        Self::LIKE.enters(folder)
    }

    fn source(file: &Path) -> Option<Source> {
        Self::LIKE.source(file)
    }

    fn reader(file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        Self::LIKE.reader(file, saved)
    }

    fn recovery(_native_id: &str) -> Recovery {
        Recovery::Files { preparation: None }
    }
}

impl<R: Relative> Agent for R {
    fn info(&self) -> &'static Info {
        R::INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        R::roots(environment)
    }

    fn enters(&self, folder: &Path) -> bool {
        R::enters(folder)
    }

    fn source(&self, file: &Path) -> Option<Source> {
        R::source(file)
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        R::reader(file, saved)
    }

    fn recovery(&self, native_id: &str, _: &Path) -> Recovery {
        R::recovery(native_id)
    }

    fn history_source(&self, file: &mut dyn BufRead) -> Option<String> {
        R::LIKE.history_source(file)
    }
}

/// The facts of a relative that has no variables and no commands. It shares the reader, and so its version.
const fn like(other: &Info, name: &'static str) -> Info {
    Info { name, variables: &[], prompt_command: None, resume_command: |_| None, ..*other }
}

pub(super) struct OpenClaude;

impl Relative for OpenClaude {
    const LIKE: &'static dyn Agent = &Claude;
    const INFO: &'static Info = &Info {
        variables: &["OPENCLAUDE_CONFIG_DIR"],
        resume_command: |id| Some(["openclaude", "--resume", id].map(String::from).into()),
        ..like(&claude::INFO, "openclaude")
    };

    fn roots(environment: &Environment) -> Vec<PathBuf> {
        vec![environment.path_or("OPENCLAUDE_CONFIG_DIR", ".openclaude").join("projects")]
    }
}

pub(super) struct Qoder;

const QODER_SUMMARY: &str = "-session.json";

impl Relative for Qoder {
    const LIKE: &'static dyn Agent = &Claude;
    const INFO: &'static Info = &Info {
        variables: &["XDG_CONFIG_HOME"],
        resume_command: |id| Some(["qodercli", "--resume", id].map(String::from).into()),
        ..like(&claude::INFO, "qoder")
    };

    fn roots(environment: &Environment) -> Vec<PathBuf> {
        let own = [".qoder/projects", ".qoderwork/projects"].map(|folder| environment.home().join(folder));
        own.into_iter().chain(application_folders(environment, &["Qoder/SharedClientCache/cli/projects"])).collect()
    }

    fn source(file: &Path) -> Option<Source> {
        let name = file.file_name()?.to_str()?;
        Claude.source(file).or_else(|| name.ends_with(QODER_SUMMARY).then(|| Source::companion(name, Shape::Document)))
    }

    fn reader(file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        match file.file_name().and_then(|name| name.to_str()?.strip_suffix(QODER_SUMMARY)) {
            Some(id) => resume(saved, QoderSummary(SessionRef::new(id))),
            None => Claude.reader(file, saved),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct QoderSummary(SessionRef);

impl Reader for QoderSummary {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        #[derive(Deserialize)]
        struct Summary {
            title: Lenient<String>,
            working_dir: Lenient<String>,
        }

        out.enter(&self.0);
        let Summary { title, working_dir } = serde_json::from_str(text)?;
        out.title(TitleRank::Generated, title.owned());
        out.facts([working_dir.owned().map(Fact::LikelyCwd)]);
        Ok(())
    }
}

pub(super) struct IFlow;

impl Relative for IFlow {
    const LIKE: &'static dyn Agent = &Claude;
    const INFO: &'static Info = &Info {
        resume_command: |id| Some(["iflow", "--resume", id].map(String::from).into()),
        ..like(&claude::INFO, "iflow")
    };

    fn roots(environment: &Environment) -> Vec<PathBuf> {
        vec![environment.home().join(".iflow/projects")]
    }

    fn source(file: &Path) -> Option<Source> {
        Claude.source(file).filter(|source| source.name.starts_with("session-") && !source.name.contains('/'))
    }

    fn reader(file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        resume(saved, claude::Snapshots::new(&file.file_stem().unwrap_or_default().to_string_lossy()))
    }
}

pub(super) struct TraeX;

impl Relative for TraeX {
    const LIKE: &'static dyn Agent = &Codex;
    const INFO: &'static Info = &like(&codex::INFO, "traex");

    fn roots(environment: &Environment) -> Vec<PathBuf> {
        vec![environment.home().join(".trae/cli")]
    }
}

pub(super) struct MiMo;

impl MiMo {
    /// Its older session files are in `session_diff`, where OpenCode has them in `session`.
    fn as_in_opencode(path: &Path) -> PathBuf {
        path.strip_prefix("storage/session_diff")
            .map_or_else(|_| path.into(), |rest| Path::new("storage/session").join(rest))
    }
}

impl Relative for MiMo {
    const LIKE: &'static dyn Agent = &OpenCode;
    const INFO: &'static Info = &Info {
        variables: &["XDG_DATA_HOME", "MIMOCODE_DB"],
        resume_command: |id| Some(["mimo", "--session", id].map(String::from).into()),
        ..like(&opencode::INFO, "mimo")
    };

    fn roots(environment: &Environment) -> Vec<PathBuf> {
        opencode::roots(environment, "mimocode", "MIMOCODE_DB")
    }

    fn enters(folder: &Path) -> bool {
        OpenCode.enters(&Self::as_in_opencode(folder))
    }

    fn source(file: &Path) -> Option<Source> {
        OpenCode.source(&Self::as_in_opencode(file))
    }

    fn recovery(native_id: &str) -> Recovery {
        opencode::recovery(native_id, &["mimo", "import"])
    }
}
