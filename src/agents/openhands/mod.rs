//! OpenHands: a folder per conversation, with its state and a file for each event.

mod conversation;

use std::path::{Path, PathBuf};

use serde_json::Value;

use self::conversation::ConversationReader;
use super::common::{SessionFolder, Settings, components};
use super::{Agent, Environment, Info, Reader, Unpack, resume};
use crate::model::{SessionRef, Shape, Source};

const STATE: &str = "base_state.json";

static FOLDER: SessionFolder = SessionFolder {
    extension: ".openhands.json",
    enters: |path| path == ["events"],
    keeps: |path| match path {
        ["events", name] => name.starts_with("event-") && name.ends_with(".json"),
        path => path == [STATE],
    },
    context: |_| None,
    settings: Settings { file: STATE, fields: UNMASKED_SETTINGS, redact: remove_unmasked_settings },
};

/// OpenHands masks its API keys, but not what these hold. It takes all of them from its own settings when it resumes.
const UNMASKED_SETTINGS: &[&str] = &["mcp_config", "extra_headers", "litellm_extra_body"];

pub(super) struct OpenHands;

static INFO: Info = Info {
    name: "openhands",
    parser_version: 1,
    variables: &["OPENHANDS_CONVERSATIONS_DIR", "OPENHANDS_PERSISTENCE_DIR"],
    root_within_home: Some("conversations"),
    files_beside_root: &[],
    prompt_command: Some(&["openhands", "--task"]),
    resume_command: |id| Some(["openhands", "--resume", id].map(String::from).into()),
};

impl Agent for OpenHands {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let usual = || environment.path_or("OPENHANDS_PERSISTENCE_DIR", ".openhands").join("conversations");
        vec![environment.path("OPENHANDS_CONVERSATIONS_DIR").unwrap_or_else(usual)]
    }

    fn enters(&self, folder: &Path) -> bool {
        match components(folder)[..] {
            [] => true,
            [id] | [id, "events"] => is_id(id),
            _ => false,
        }
    }

    fn folder_of<'a>(&self, file: &'a Path) -> Option<&'a Path> {
        let names = components(file);
        let (_, within) = names.split_first()?;
        (FOLDER.keeps)(within).then(|| file.ancestors().nth(within.len()))?
    }

    fn source(&self, file: &Path) -> Option<Source> {
        match components(file)[..] {
            [id] if is_id(id) => Some(Source::new(id, Shape::Container(&FOLDER))),
            [name] if name.ends_with(FOLDER.extension) => Some(Source::new(name, Shape::Document)),
            _ => None,
        }
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        resume(saved, ConversationReader(SessionRef::new(name.trim_end_matches(FOLDER.extension))))
    }

    fn unpack(&self) -> Option<Unpack> {
        Some(|export| FOLDER.unpack(export))
    }
}

fn is_id(name: &str) -> bool {
    name.len() >= 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

fn remove_unmasked_settings(state: &mut Value) {
    if let Value::Object(fields) = state {
        let has_content = |field: &Value| field.as_object().is_some_and(|settings| !settings.is_empty());
        fields.retain(|name, field| !(UNMASKED_SETTINGS.contains(&name.as_str()) && has_content(field)));
        fields.values_mut().for_each(remove_unmasked_settings);
    }
}
