//! Kimi Code and the retired Kimi CLI. Each has a folder per session with a `wire.jsonl`, in a format of its own.

mod cli;
mod code;
mod state;
mod tools;

use std::path::{Path, PathBuf};

use self::cli::CliWire;
use self::code::CodeWire;
use self::state::{FolderList, StateReader};
use super::common::{StoredWith, application_folders, components};
use super::{Agent, Environment, Info, Reader, Recovery, resume};
use crate::model::{SessionRef, Shape, Source};

const FOLDER_LIST: &str = "kimi.json";
const WIRE: &str = "wire.jsonl";
const DESKTOP_SESSIONS: &str = "kimi-desktop/daimon-share/daimon/runtime/kimi-code/home/sessions";

pub(super) struct Kimi;

static INFO: Info = Info {
    name: "kimi",
    parser_version: 1,
    variables: &["KIMI_CODE_HOME", "KIMI_SHARE_DIR", "XDG_CONFIG_HOME"],
    root_within_home: Some("sessions"),
    files_beside_root: &[FOLDER_LIST],
    prompt_command: None,
    resume_command: |id| Some(["kimi", "--session", id].map(String::from).into()),
};

impl Agent for Kimi {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let homes = [("KIMI_CODE_HOME", ".kimi-code"), ("KIMI_SHARE_DIR", ".kimi")];
        let own = homes.map(|(variable, home)| environment.path_or(variable, home).join("sessions"));
        own.into_iter().chain(application_folders(environment, &[DESKTOP_SESSIONS])).collect()
    }

    fn enters(&self, folder: &Path) -> bool {
        let names = components(folder);
        !names.iter().any(|name| name.starts_with('.'))
            && !matches!(names[..], [_, session, ..] if !is_conversation(session))
            && matches!(
                names[..],
                [] | [_] | [_, _] | [_, _, "agents" | "subagents"] | [_, _, "agents" | "subagents", _]
            )
    }

    fn source(&self, file: &Path) -> Option<Source> {
        Some(match File::at(file)? {
            File::FolderList => Source::new(FOLDER_LIST, Shape::IndexDocument),
            File::State { session } => Source::companion(format!("{session}/state.json"), Shape::Document),
            File::Context { session } => Source::new(format!("{session}/context.jsonl"), Shape::Attachment),
            File::Code { session, agent } => Source::new(format!("{session}/agents/{agent}"), Shape::Log),
            File::Cli { session, subagent, .. } => {
                Source::new(format!("{session}/subagents/{}", subagent.unwrap_or_default()), Shape::Log)
            }
        })
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        match File::at(file) {
            Some(File::State { session }) => resume(saved, StateReader(SessionRef::new(session))),
            Some(File::Context { session }) => resume(saved, StoredWith(SessionRef::new(session))),
            Some(File::Code { session, agent }) => resume(saved, CodeWire::new(session, agent)),
            Some(File::Cli { folder, session, subagent }) => resume(saved, CliWire::new(folder, session, subagent)),
            Some(File::FolderList) | None => resume(saved, FolderList),
        }
    }

    fn recovery(&self, _: &str, transcript: &Path) -> Recovery {
        match File::at(transcript) {
            Some(File::Cli { .. }) => {
                Recovery::Unsupported("it is from the retired Kimi CLI, whose files Kimi Code does not open")
            }
            _ => Recovery::Files { preparation: None },
        }
    }
}

/// The desktop app also runs sessions for its own ends, whose names have another word in place of `conv`.
fn is_conversation(session: &str) -> bool {
    let word = session.split_once('-').map_or("", |(word, _)| word);
    word == "conv"
        || !word.bytes().all(|byte| byte.is_ascii_lowercase())
        || word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

enum File<'a> {
    FolderList,
    State {
        session: &'a str,
    },
    /// What the Kimi CLI resumes from.
    Context {
        session: &'a str,
    },
    /// `agent` is `main`, or the id of a subagent.
    Code {
        session: &'a str,
        agent: &'a str,
    },
    /// `folder` is a hash of the working directory.
    Cli {
        folder: &'a str,
        session: &'a str,
        subagent: Option<&'a str>,
    },
}

impl<'a> File<'a> {
    fn at(path: &'a Path) -> Option<Self> {
        Some(match components(path)[..] {
            [FOLDER_LIST] => Self::FolderList,
            [session, "state.json"] | [_, session, "state.json"] => Self::State { session },
            [_, session, "context.jsonl"] => Self::Context { session },
            [.., session, "agents", agent, WIRE] => Self::Code { session, agent },
            [.., folder, session, "subagents", agent, WIRE] => Self::Cli { folder, session, subagent: Some(agent) },
            [.., folder, session, WIRE] => Self::Cli { folder, session, subagent: None },
            _ => return None,
        })
    }
}
