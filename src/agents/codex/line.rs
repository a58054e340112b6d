//! The fields that are read from a rollout's line. The others are skipped without copying.
//!
//! One struct serves all payloads, because `type` may come last and a tagged enum would buffer
//! everything before it.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::limits::RateLimits;
use super::tokens::{Counts, Info};
use crate::agents::common::{Lenient, Prose, Str, Time};
use crate::model::Json;

#[derive(Deserialize)]
pub(super) struct Line<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lenient<Str<'a>>,
    pub timestamp: Time,
    pub payload: Lenient<Payload<'a>>,
    /// Marks the filler lines of the oldest files.
    pub record_type: Option<IgnoredAny>,
}

/// The oldest files have no wrapper, so there a whole line is a payload.
#[derive(Deserialize)]
pub(super) struct Payload<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lenient<Str<'a>>,

    // The header and a turn's context.
    pub id: Lenient<Str<'a>>,
    pub cwd: Lenient<Str<'a>>,
    pub git: Lenient<Git<'a>>,
    pub forked_from_id: Lenient<Str<'a>>,
    pub history_base: Option<Lenient<HistoryBase<'a>>>,
    source: Lenient<Origin<'a>>,
    parent_thread_id: Lenient<Str<'a>>,
    pub turn_id: Lenient<Str<'a>>,
    pub model: Lenient<Str<'a>>,

    // Messages and reasoning.
    pub role: Lenient<Str<'a>>,
    pub content: Prose<'a>,
    pub summary: Prose<'a>,
    /// A compaction's summary. It is parsed lazily, since events repeat every message in this field.
    pub message: Option<&'a RawValue>,

    // Calls and their outputs.
    pub call_id: Lenient<Str<'a>>,
    pub name: Lenient<Str<'a>>,
    pub namespace: Lenient<Str<'a>>,
    pub arguments: Option<Json>,
    pub input: Option<Json>,
    pub action: Option<Json>,
    pub revised_prompt: Option<Json>,
    pub status: Lenient<Str<'a>>,
    pub output: Prose<'a>,
    pub tools: Lenient<Vec<Lenient<Tool<'a>>>>,

    // Events and usage.
    item: Lenient<Item<'a>>,
    pub error: Option<&'a RawValue>,
    pub last_agent_message: Option<IgnoredAny>,
    pub rate_limits: Lenient<RateLimits<'a>>,
    pub num_turns: Lenient<usize>,
    pub thread_name: Lenient<Str<'a>>,
    pub info: Lenient<Info>,
    pub response_id: Lenient<Str<'a>>,
    pub usage: Lenient<Counts>,
    thread_settings: Lenient<ThreadSettings<'a>>,
}

#[derive(Deserialize)]
struct ThreadSettings<'a> {
    #[serde(borrow)]
    service_tier: Lenient<Str<'a>>,
}

impl Payload<'_> {
    /// The service tier in a thread's settings, unless it is the standard one.
    pub fn tier(&self) -> Option<String> {
        let tier = self.thread_settings.as_ref()?.service_tier.owned();
        tier.filter(|tier| !matches!(tier.as_str(), "" | "default" | "auto" | "standard"))
    }

    pub fn is_subagent(&self) -> bool {
        self.parent().is_some() || self.source.as_ref().is_some_and(|it| it.subagent.is_some())
    }

    pub fn parent(&self) -> Option<&str> {
        self.parent_thread_id.text().or_else(|| {
            let subagent = self.source.as_ref()?.subagent.as_ref()?.as_ref()?;
            subagent.thread_spawn.as_ref()?.parent_thread_id.text()
        })
    }

    /// The thread that this header's thread was forked from, if the fork refers to its history instead of
    /// copying it. A further page of a thread has a `history_base` too, which names the thread itself.
    pub fn history_source(&self) -> Option<&str> {
        let base = self.history_base.as_ref()?.as_ref()?.thread_id.text()?;
        self.forked_from_id.text().filter(|_| base != self.id.or_empty())
    }

    /// Whether this event reports a tool that a script ran. The item of a direct call has the call's id.
    pub fn is_script_item(&self) -> bool {
        self.kind.text() == Some("item_completed")
            && self.item.as_ref().is_some_and(|item| item.id.or_empty().starts_with("exec-"))
    }

    /// Whether this is the event that displays a typed prompt.
    pub fn echoes_prompt(&self) -> bool {
        self.kind.text() == Some("user_message")
            || self.item.as_ref().is_some_and(|item| item.kind.text() == Some("UserMessage"))
    }
}

#[derive(Deserialize)]
pub(super) struct Git<'a> {
    #[serde(borrow)]
    pub branch: Lenient<Str<'a>>,
    pub repository_url: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Tool<'a> {
    #[serde(borrow)]
    pub name: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
struct Item<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
    id: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
pub(super) struct HistoryBase<'a> {
    #[serde(borrow)]
    thread_id: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
struct Origin<'a> {
    /// An object, or a word such as `"review"`.
    #[serde(borrow)]
    subagent: Option<Lenient<Subagent<'a>>>,
}

#[derive(Deserialize)]
struct Subagent<'a> {
    #[serde(borrow)]
    thread_spawn: Lenient<Spawn<'a>>,
}

#[derive(Deserialize)]
struct Spawn<'a> {
    #[serde(borrow)]
    parent_thread_id: Lenient<Str<'a>>,
}
