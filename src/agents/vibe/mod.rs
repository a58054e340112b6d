//! Mistral Vibe: a folder per session. In 2.x it has a log of messages, and in 3.x a snapshot and a journal.

mod log;
mod meta;
mod store;

use std::path::{Path, PathBuf};

use self::log::LogReader;
use self::store::StoreReader;
use super::common::{SessionFolder, components};
use super::{Agent, Environment, Info, Reader, Unpack, resume};
use crate::model::{SessionRef, Shape, Source};

const EXPORT_EXTENSION: &str = ".vibe.json";
const META: &str = "meta.json";
const MESSAGES: &str = "messages.jsonl";
const CURRENT: &str = "CURRENT";

static LOG_FOLDER: SessionFolder = SessionFolder {
    extension: EXPORT_EXTENSION,
    enters: |_| false,
    keeps: |path| matches!(path, [META | MESSAGES]),
    context: log::context_of,
    settings: meta::SETTINGS,
};

static STORE_FOLDER: SessionFolder = SessionFolder {
    extension: EXPORT_EXTENSION,
    enters: |path| matches!(path, ["chunks" | "generations" | "journal"] | ["generations", _]),
    keeps: |path| match path {
        [name] | ["chunks", name] | ["generations", _, name] => name.ends_with(".json") || path == [CURRENT],
        ["journal", name] => name.ends_with(".jsonl"),
        _ => false,
    },
    context: store::context_of,
    settings: meta::SETTINGS,
};

pub(super) struct Vibe;

static INFO: Info = Info {
    name: "vibe",
    parser_version: 1,
    variables: &["VIBE_HOME"],
    root_within_home: Some("logs/session"),
    files_beside_root: &[],
    prompt_command: Some(&["vibe"]),
    resume_command: |id| Some(["vibe", "--resume", id].map(String::from).into()),
};

impl Agent for Vibe {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.path_or("VIBE_HOME", ".vibe").join("logs/session")]
    }

    /// A new generation ends with a change of `CURRENT`, so the folders of generations and chunks need no watch.
    fn enters(&self, folder: &Path) -> bool {
        match components(folder)[..] {
            [] | ["unified"] => true,
            ["unified", id] | ["unified", id, "journal"] => !id.starts_with('.'),
            [session] | [session, "agents"] | [session, "agents", _] => log::start_in(session).is_some(),
            _ => false,
        }
    }

    fn folder_of<'a>(&self, file: &'a Path) -> Option<&'a Path> {
        match components(file)[..] {
            ["unified", _, "journal", name] if name.ends_with(".jsonl") => file.ancestors().nth(2),
            ["unified", _, META | CURRENT] | [_, META | MESSAGES] | [_, "agents", _, META | MESSAGES] => file.parent(),
            _ => None,
        }
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let names = components(file);
        let (name, shape) = match names[..] {
            [.., name] if name.ends_with(EXPORT_EXTENSION) => (name, Shape::Document),
            ["unified", id] if !id.contains('.') => (id, Shape::Container(&STORE_FOLDER)),
            [name] | [_, "agents", name] if log::start_in(name).is_some() => (name, Shape::Container(&LOG_FOLDER)),
            _ => return None,
        };
        Some(Source::new(name, shape))
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        let names = components(file);
        let folder = names.last().map_or("", |name| name.trim_end_matches(EXPORT_EXTENSION));
        match names[..] {
            ["unified", _] => resume(saved, StoreReader(SessionRef::new(folder))),
            [parent, "agents", _] => resume(saved, LogReader::new(folder, Some(parent))),
            _ => resume(saved, LogReader::new(folder, None)),
        }
    }

    fn unpack(&self) -> Option<Unpack> {
        Some(|export| {
            SessionFolder { keeps: |path| (LOG_FOLDER.keeps)(path) || (STORE_FOLDER.keeps)(path), ..STORE_FOLDER }
                .unpack(export)
        })
    }
}
