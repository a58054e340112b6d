//! Qwen Code: a log per session and per subagent, whose lines hold Gemini's message parts.

mod chat;
mod line;
mod telemetry;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::common::{Lenient, Str, components, matches_layout};
use super::{Agent, Environment, Info, Output, ProfileLayout, Reader, Unreadable, resume};
use crate::model::{Repeats, SessionRef, Shape, Source, TitleRank};
use chat::ChatReader;

pub(super) struct Qwen;

static INFO: Info = Info {
    name: "qwen",
    parser_version: 2,
    variables: &["QWEN_RUNTIME_DIR", "QWEN_HOME"],
    root_within_home: Some("projects"),
    files_beside_root: &[],
    prompt_command: Some(&["qwen", "--prompt-interactive"]),
    resume_command: |id| Some(["qwen", "--resume", id].map(String::from).into()),
};

impl Agent for Qwen {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let runtime = environment.path("QWEN_RUNTIME_DIR");
        vec![runtime.unwrap_or_else(|| environment.path_or("QWEN_HOME", ".qwen")).join("projects")]
    }

    fn profile_layouts(&self) -> &'static [ProfileLayout] {
        const { &[ProfileLayout::at("projects")] }
    }

    fn enters(&self, folder: &Path) -> bool {
        matches_layout(folder, &["projects", "*", "chats"])
            || matches_layout(folder, &["projects", "*", "subagents", "*"])
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let name = match components(file)[..] {
            [.., "chats", name] | [name] => name.to_owned(),
            [.., "subagents", parent, name] => format!("{parent}/{name}"),
            _ => return None,
        };
        if name.ends_with(".jsonl") {
            Some(Source { repeats: Repeats::Drop, ..Source::new(name, Shape::Log) })
        } else {
            MetaReader::of(file).map(|_| Source::companion(name, Shape::Document))
        }
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        match MetaReader::of(file) {
            Some(reader) => resume(saved, reader),
            None => resume(saved, ChatReader::new(file)),
        }
    }
}

/// Reads the `.meta.json` beside a subagent's log.
#[derive(Serialize, Deserialize)]
struct MetaReader {
    parent: String,
    agent: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta<'a> {
    #[serde(borrow)]
    agent_id: Lenient<Str<'a>>,
    parent_session_id: Lenient<Str<'a>>,
    description: Lenient<Str<'a>>,
}

impl MetaReader {
    fn of(file: &Path) -> Option<Self> {
        let [.., "subagents", parent, name] = components(file)[..] else { return None };
        let agent = name.strip_prefix("agent-")?.strip_suffix(".meta.json")?;
        Some(Self { parent: parent.to_owned(), agent: agent.to_owned() })
    }
}

impl Reader for MetaReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let meta: Meta = serde_json::from_str(text)?;
        let parent = meta.parent_session_id.text().unwrap_or(&self.parent);
        out.enter(&SessionRef::within(meta.agent_id.text().unwrap_or(&self.agent), parent));
        out.title(TitleRank::Generated, meta.description.owned());
        Ok(())
    }
}
