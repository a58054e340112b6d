//! OpenClaw: Pi's entries, in an SQLite database for each of its agents. Until July 2026 they were in a log per session.

mod database;
mod session;

use std::path::{Path, PathBuf};

use self::session::{ExportReader, IndexReader};
use super::common::components;
use super::pi::SessionReader;
use super::{Agent, Environment, Info, ProfileLayout, Reader, resume};
use crate::model::{Repeats, Shape, Source};

const DATABASE: &str = "openclaw-agent.sqlite";
const INDEX: &str = "sessions.json";
const EXPORT_EXTENSION: &str = ".openclaw.json";

/// Its earlier names, and its forks.
const OTHER_HOMES: [&str; 4] = [".clawdbot", ".moltbot", ".qclaw", ".kimi_openclaw"];

pub(super) struct OpenClaw;

static INFO: Info = Info {
    name: "openclaw",
    parser_version: 1,
    variables: &["OPENCLAW_STATE_DIR", "OPENCLAW_HOME"],
    root_within_home: Some("agents"),
    files_beside_root: &[],
    prompt_command: None,
    // Its interface opens a conversation by the key of its chat, and not by a session's id.
    resume_command: |_| None,
};

impl Agent for OpenClaw {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let home = environment.path_or("OPENCLAW_HOME", "");
        let own = environment.path("OPENCLAW_STATE_DIR").unwrap_or_else(|| home.join(".openclaw"));
        [own].into_iter().chain(OTHER_HOMES.map(|name| home.join(name))).map(|folder| folder.join("agents")).collect()
    }

    fn profile_layouts(&self) -> &'static [ProfileLayout] {
        const { &[ProfileLayout::at("agents")] }
    }

    fn enters(&self, folder: &Path) -> bool {
        matches!(components(folder)[..], [] | [_] | [_, "agent" | "sessions"] | [_, "sessions", "cold"])
    }

    fn source(&self, file: &Path) -> Option<Source> {
        match components(file)[..] {
            [.., DATABASE] => Some(Source::new(DATABASE, Shape::Container(&database::DATABASE))),
            [.., name] if name.ends_with(EXPORT_EXTENSION) => {
                Some(Source { rank: 1, ..Source::new(name, Shape::Document) })
            }
            [.., "sessions", INDEX] => Some(Source::new(file.to_str()?, Shape::IndexDocument)),
            [.., "sessions", name] | [.., "sessions", "cold", name] => Some(Source {
                compressed: name.ends_with(".zst"),
                repeats: Repeats::Drop,
                ..Source::new(log_name(name)?, Shape::Log)
            }),
            _ => None,
        }
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        match components(file).pop().unwrap_or_default() {
            INDEX => resume(saved, IndexReader),
            name => match log_name(name) {
                Some(name) => resume(saved, SessionReader::of_openclaw(Path::new(name))),
                None => resume(saved, ExportReader),
            },
        }
    }
}

/// The name that a log had before it was reset, deleted or compressed. `None` for a trace or a checkpoint.
fn log_name(name: &str) -> Option<&str> {
    let (stem, suffix) = name.split_once(".jsonl")?;
    let is_log = matches!(suffix, "" | ".zst") || suffix.starts_with(".reset.") || suffix.starts_with(".deleted.");
    (is_log && !stem.contains('.') && !suffix.ends_with(".tmp")).then(|| &name[..name.len() - suffix.len()])
}
