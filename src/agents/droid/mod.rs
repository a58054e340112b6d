//! Factory's Droid: a log per session, and beside it a file of settings that has the token totals.

mod log;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::log::Log;
use super::common::{Lenient, Time, matches_layout};
use super::{Agent, Environment, Info, Output, Reader, Unreadable, resume};
use crate::model::{Key, Repeats, SessionRef, Shape, Source, Tokens, Usage};

const SETTINGS: &str = ".settings.json";

pub(super) struct Droid;

static INFO: Info = Info {
    name: "droid",
    parser_version: 1,
    variables: &["FACTORY_HOME_OVERRIDE"],
    root_within_home: Some("sessions"),
    files_beside_root: &[],
    prompt_command: Some(&["droid"]),
    resume_command: |id| Some(["droid", "--resume", id].map(String::from).into()),
};

impl Agent for Droid {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.path_or("FACTORY_HOME_OVERRIDE", "").join(".factory/sessions")]
    }

    fn enters(&self, folder: &Path) -> bool {
        matches_layout(folder, &["*"])
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let name = file.file_name()?.to_str()?;
        if name.ends_with(SETTINGS) {
            return Some(Source::companion(name, Shape::Document));
        }
        name.ends_with(".jsonl").then(|| Source { repeats: Repeats::Drop, ..Source::new(name, Shape::Log) })
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        match name.strip_suffix(SETTINGS) {
            Some(id) => resume(saved, SettingsReader(SessionRef::new(id))),
            None => resume(saved, Log::new(name.trim_end_matches(".jsonl"))),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct SettingsReader(SessionRef);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    model: Lenient<String>,
    /// The time of the first request, and the only time in the file.
    provider_lock_timestamp: Time,
    /// The other totals in the file include subagents.
    token_usage: Lenient<Counts>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    input_tokens: Lenient<u32>,
    output_tokens: Lenient<u32>,
    cache_read_tokens: Lenient<u32>,
    cache_creation_tokens: Lenient<u32>,
}

impl Reader for SettingsReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let Settings { model, provider_lock_timestamp: at, token_usage } = serde_json::from_str(text)?;
        let tokens = token_usage.0.map(|counts| Tokens {
            input: *counts.input_tokens,
            output: *counts.output_tokens,
            cache_read: *counts.cache_read_tokens,
            cache_write: *counts.cache_creation_tokens,
            cache_write_1h: None,
        });
        if let Some(tokens) = tokens.filter(|tokens| !tokens.is_empty()) {
            out.usage(Usage::sum(Key::local(&["total"]), at.0, model.owned(), tokens));
        }
        Ok(())
    }
}
