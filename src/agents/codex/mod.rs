//! Codex: a "rollout" log per thread, in a folder per day, and an index of titles.

mod limits;
mod line;
mod prompt;
mod rollout;
mod scripts;
mod task;
mod tokens;
mod tool_item;
mod tools;

use std::io::BufRead;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::line::Line;
use self::rollout::Rollout;
use super::common::{Lenient, components, is_uuid};
use super::{Agent, Environment, Info, Output, ProfileLayout, Reader, Recovery, Unreadable, resume};
use crate::model::{Fact, SessionRef, Shape, Source, TitleRank};

const INDEX: &str = "session_index.jsonl";
const ARCHIVED: &str = "archived_sessions";

pub(super) struct Codex;

pub(super) static INFO: Info = Info {
    name: "codex",
    parser_version: 2,
    variables: &["CODEX_HOME"],
    root_within_home: None,
    files_beside_root: &[],
    prompt_command: Some(&["codex"]),
    resume_command: |id| Some(["codex", "resume", id].map(String::from).into()),
};

impl Agent for Codex {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.path_or("CODEX_HOME", ".codex")]
    }

    fn profile_layouts(&self) -> &'static [ProfileLayout] {
        &[ProfileLayout { root: "", marker: "sessions" }, ProfileLayout { root: "", marker: ARCHIVED }]
    }

    fn enters(&self, folder: &Path) -> bool {
        components(folder)
            .into_iter()
            .all(|name| matches!(name, ".codex" | "sessions" | ARCHIVED) || name.parse::<u16>().is_ok())
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let (folder, name) = (file.parent()?, file.file_name()?.to_str()?);
        if !self.enters(folder) {
            return None;
        }
        if name == INDEX {
            return Some(Source::new(name, Shape::Index));
        }
        let plain = name.strip_suffix(".zst").unwrap_or(name);
        let compressed = plain != name;
        (plain.starts_with("rollout-") && plain.ends_with(".jsonl")).then(|| Source {
            rank: 2 * u8::from(!compressed) + u8::from(!folder.ends_with(ARCHIVED)),
            compressed,
            ..Source::new(plain, Shape::Log)
        })
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        match components(file).pop().unwrap_or_default() {
            INDEX => resume(saved, Titles),
            name => resume(saved, Rollout::named(thread_in(name))),
        }
    }

    fn recovery(&self, native_id: &str, transcript: &Path) -> Recovery {
        let is_archived = transcript.parent().is_some_and(|folder| folder.ends_with(ARCHIVED));
        Recovery::Files { preparation: is_archived.then(|| ["codex", "unarchive", native_id].map(String::from).into()) }
    }

    fn history_source(&self, file: &mut dyn BufRead) -> Option<String> {
        let header = file.lines().next()?.ok()?;
        let header: Line = serde_json::from_str(header.trim_start_matches('\u{feff}')).ok()?;
        header.payload.as_ref()?.history_source().map(str::to_owned)
    }
}

/// From `rollout-<time>-<thread>.jsonl`, or `rollout-<time>-<thread>_<page>.jsonl`.
fn thread_in(name: &str) -> &str {
    let stem = name.split(['.', '_']).next().unwrap_or(name);
    stem.get(stem.len().saturating_sub(36)..).filter(|id| is_uuid(id)).unwrap_or(stem)
}

#[derive(Serialize, Deserialize)]
struct Titles;

impl Reader for Titles {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        #[derive(Deserialize)]
        struct Entry {
            id: String,
            thread_name: Lenient<String>,
        }

        let entry: Entry = serde_json::from_str(text)?;
        if let Some(title) = entry.thread_name.owned() {
            out.enter(&SessionRef::new(entry.id));
            out.fact(Fact::Title(TitleRank::Chosen, title));
        }
        Ok(())
    }
}
