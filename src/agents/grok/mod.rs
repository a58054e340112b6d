//! Grok Build: a folder per session, with a log of updates and a summary.

mod line;
mod updates;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::updates::Updates;
use super::common::{Lenient, StoredWith, Time, components, matches_layout};
use super::{Agent, Environment, Info, Output, ProfileLayout, Reader, Unreadable, resume};
use crate::model::{Fact, SessionRef, Shape, Source, TitleRank};

const UPDATES: &str = "updates.jsonl";
const SUMMARY: &str = "summary.json";
/// The model's context, which Grok resumes from.
const CONTEXT: &str = "chat_history.jsonl";
/// The context after each compaction, which has its summary and which a rewind needs.
const CHECKPOINTS: &str = "compaction_checkpoints";

pub(super) struct Grok;

static INFO: Info = Info {
    name: "grok",
    parser_version: 1,
    variables: &["GROK_HOME"],
    root_within_home: Some("sessions"),
    files_beside_root: &[],
    prompt_command: Some(&["grok"]),
    resume_command: |id| Some(["grok", "--resume", id].map(String::from).into()),
};

impl Agent for Grok {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.path_or("GROK_HOME", ".grok").join("sessions")]
    }

    fn profile_layouts(&self) -> &'static [ProfileLayout] {
        const { &[ProfileLayout::at("sessions")] }
    }

    fn enters(&self, folder: &Path) -> bool {
        matches_layout(folder, &["*", "*", CHECKPOINTS])
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let names = components(file);
        if let [.., session, CHECKPOINTS, name] = names[..] {
            return name
                .ends_with(".json")
                .then(|| Source::new(format!("{session}/{CHECKPOINTS}/{name}"), Shape::Attachment));
        }
        let [.., session, name] = names[..] else { return None };
        let full_name = format!("{session}/{name}");
        match name {
            UPDATES => Some(Source::new(full_name, Shape::Log)),
            SUMMARY => Some(Source::companion(full_name, Shape::Document)),
            CONTEXT => Some(Source::new(full_name, Shape::Attachment)),
            _ => None,
        }
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        let mut names = components(file).into_iter().rev().filter(|name| *name != CHECKPOINTS);
        let (name, session) = (names.next(), SessionRef::new(names.next().unwrap_or_default()));
        match name {
            Some(SUMMARY) => resume(saved, SummaryReader(session)),
            Some(UPDATES) => resume(saved, Updates::new(session, names.next().unwrap_or_default())),
            _ => resume(saved, StoredWith(session)),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct SummaryReader(SessionRef);

#[derive(Deserialize)]
struct Summary {
    info: Lenient<Place>,
    head_branch: Lenient<String>,
    generated_title: Lenient<String>,
    session_summary: Lenient<String>,
    parent_session_id: Lenient<String>,
    forked_at: Time,
}

#[derive(Deserialize)]
struct Place {
    cwd: Lenient<String>,
}

impl Reader for SummaryReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let summary: Summary = serde_json::from_str(text)?;
        let source = summary.parent_session_id.text().map(SessionRef::new);
        out.facts([
            summary.info.as_ref().and_then(|info| info.cwd.owned()).map(Fact::Cwd),
            summary.head_branch.owned().map(Fact::Branch),
            source.map(|source| Fact::Forked { from: Some(source), at: summary.forked_at.0 }),
        ]);
        out.title(TitleRank::Generated, summary.generated_title.owned().or(summary.session_summary.owned()));
        Ok(())
    }
}
