//! What both versions have: `meta.json`, and the tools.

use serde::Deserialize;
use serde_json::Value;

use super::META;
use crate::agents::Output;
use crate::agents::common::{Lenient, Settings, Time};
use crate::model::{CallKind, Fact, TitleRank};

/// 2.x writes its whole configuration, with the keys and headers of providers and MCP servers. Vibe reads back only
/// the model from it.
pub(super) const SETTINGS: Settings = Settings {
    file: META,
    fields: &["config", "agent_profile"],
    redact: |meta| {
        keep_texts(meta.get_mut("agent_profile"), &["name"]);
        let models = meta.pointer_mut("/config/models").map(Value::take);
        keep_texts(meta.get_mut("config"), &["active_model", "model_name"]);
        if let Some(Value::Array(mut models)) = models {
            models.iter_mut().for_each(|model| keep_texts(Some(model), &["name", "alias"]));
            meta["config"]["models"] = models.into();
        }
    },
};

/// Leaves an object only those of these fields that hold text.
fn keep_texts(value: Option<&mut Value>, names: &[&str]) {
    match value {
        Some(Value::Object(fields)) => fields.retain(|name, field| field.is_string() && names.contains(&name.as_str())),
        Some(other) => *other = Value::Null,
        None => {}
    }
}

#[derive(Default, Deserialize)]
pub(super) struct Meta {
    pub parent_session_id: Lenient<String>,
    pub start_time: Time,
    end_time: Time,
    title: Lenient<String>,
    git_branch: Lenient<String>,
    environment: Lenient<Place>,
    config: Lenient<Config>,
    /// The running totals of 2.x.
    pub stats: Lenient<Stats>,
}

#[derive(Deserialize)]
struct Place {
    working_directory: Lenient<String>,
}

#[derive(Deserialize)]
struct Config {
    /// An alias.
    active_model: Lenient<String>,
    model_name: Lenient<String>,
    models: Lenient<Vec<Lenient<Model>>>,
}

#[derive(Deserialize)]
struct Model {
    name: Lenient<String>,
    alias: Lenient<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Stats {
    pub session_prompt_tokens: Lenient<u32>,
    pub session_completion_tokens: Lenient<u32>,
    pub session_cached_tokens: Lenient<u32>,
}

impl Meta {
    pub fn describe(&self, out: &mut Output) {
        out.active_at(self.start_time.0);
        out.active_at(self.end_time.0);
        let cwd = self.environment.as_ref().and_then(|place| place.working_directory.owned());
        out.facts([cwd.map(Fact::Cwd), self.git_branch.owned().map(Fact::Branch)]);
        out.title(TitleRank::Generated, self.title.owned());
    }

    /// The latest model.
    pub fn model(&self) -> Option<String> {
        let Config { active_model, model_name, models } = self.config.as_ref()?;
        let by_alias = || models.items().find(|model| model.alias == *active_model)?.name.owned();
        model_name.owned().or_else(by_alias).or_else(|| active_model.owned())
    }
}

pub(super) fn kind(tool: &str) -> CallKind {
    match tool.strip_prefix("file_system.").unwrap_or(tool) {
        "bash" => CallKind::Shell,
        "read_file" | "read" => CallKind::Read,
        "write_file" | "edit" | "search_replace" => CallKind::Edit,
        "grep" => CallKind::Search,
        "web_search" | "web_fetch" => CallKind::Web,
        "task" | "subagent.spawn" | "agents.spawn" => CallKind::Agent,
        _ => CallKind::Other,
    }
}
