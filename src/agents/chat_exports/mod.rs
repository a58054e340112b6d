//! The data exports of ChatGPT and claude.ai. They have no folder of their own, and come through `import`.

mod chatgpt;
mod claude_ai;
mod file;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::common::{Time, components, is_uuid};
use super::{Agent, Environment, Info, Output, Reader, Unreadable, resume};
use crate::model::{Key, Shape, Source};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Site {
    ChatGpt,
    ClaudeAi,
}

const fn info(name: &'static str) -> Info {
    Info {
        name,
        parser_version: 1,
        variables: &[],
        root_within_home: None,
        files_beside_root: &[],
        prompt_command: None,
        resume_command: |_| None,
    }
}

impl Site {
    fn extension(self) -> String {
        format!(".{}.json", self.info().name)
    }
}

impl Agent for Site {
    fn info(&self) -> &'static Info {
        match self {
            Self::ChatGpt => const { &info("chatgpt") },
            Self::ClaudeAi => const { &info("claude-ai") },
        }
    }

    fn roots(&self, _: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    fn enters(&self, folder: &Path) -> bool {
        components(folder).is_empty()
    }

    /// The other files of an export hold the account's details, attachments, and the same chats again.
    fn source(&self, file: &Path) -> Option<Source> {
        let [name] = components(file)[..] else { return None };
        if name.ends_with(&self.extension()) {
            return Some(Source::new(name, Shape::Document));
        }
        let number = name.strip_prefix("conversations")?.strip_suffix(".json")?;
        let is_export = number.is_empty() || number.strip_prefix('-')?.parse::<u32>().is_ok();
        let container = match self {
            Self::ChatGpt => &Self::ChatGpt,
            Self::ClaudeAi => &Self::ClaudeAi,
        };
        is_export.then(|| Source::new(name, Shape::Container(container)))
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        resume(saved, ChatReader { site: *self, file_stem: name.trim_end_matches(&self.extension()).to_owned() })
    }
}

#[derive(Serialize, Deserialize)]
struct ChatReader {
    site: Site,
    /// The id of a chat that has none.
    file_stem: String,
}

impl Reader for ChatReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        match self.site {
            Site::ChatGpt => chatgpt::read(text, &self.file_stem, out),
            Site::ClaudeAi => claude_ai::read(text, &self.file_stem, out),
        }
    }
}

/// A chat that branches off another keeps the ids and times of its messages.
fn message_key(id: &str, at: Option<Timestamp>) -> Key {
    if is_uuid(id) { Key::global(&["message", id, &Time(at).key_part()]) } else { Key::local(&["message", id]) }
}
