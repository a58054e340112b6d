//! What Copilot CLI writes.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::agents::common::{Lenient, Str, Time};
use crate::model::{Json, Tokens};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Event<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lenient<Str<'a>>,
    pub id: Lenient<Str<'a>>,
    pub timestamp: Time,
    pub agent_id: Lenient<Str<'a>>,
    pub data: Lenient<Data<'a>>,
}

/// The fields of every type of event that is read.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Data<'a> {
    #[serde(borrow)]
    pub session_id: Lenient<Str<'a>>,
    pub context: Lenient<Context<'a>>,
    /// Older versions write this in place of `agentId`.
    pub parent_tool_call_id: Lenient<Str<'a>>,

    pub content: Lenient<Str<'a>>,
    pub source: Lenient<Str<'a>>,
    pub is_autopilot_continuation: Lenient<bool>,
    pub attachments: Lenient<Vec<Lenient<Attachment<'a>>>>,
    pub summary_content: Lenient<Str<'a>>,
    pub message: Lenient<Str<'a>>,

    pub model: Lenient<Str<'a>>,
    pub selected_model: Lenient<Str<'a>>,
    pub new_model: Lenient<Str<'a>>,
    pub chosen_model: Lenient<Str<'a>>,
    pub reasoning_text: Lenient<Str<'a>>,
    pub tool_requests: Lenient<Vec<Lenient<ToolRequest<'a>>>>,
    pub output_tokens: Lenient<u32>,
    pub model_metrics: Lenient<BTreeMap<String, Lenient<Metrics>>>,
    pub api_call_id: Lenient<Str<'a>>,
    pub usage: Lenient<Counts>,
    pub compaction_tokens_used: Lenient<Counts>,

    pub tool_call_id: Lenient<Str<'a>>,
    pub permission_request: Lenient<Permission<'a>>,
    pub resolved_by_hook: Lenient<bool>,
    pub tool_name: Lenient<Str<'a>>,
    pub arguments: Option<Json>,
    pub is_user_requested: Lenient<bool>,
    pub success: Lenient<bool>,
    pub result: Lenient<Success<'a>>,
    pub error: Lenient<Failure<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Permission<'a> {
    #[serde(borrow)]
    pub tool_call_id: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Context<'a> {
    #[serde(borrow)]
    pub cwd: Lenient<Str<'a>>,
    pub branch: Lenient<Str<'a>>,
    #[serde(rename = "gitRoot")]
    pub git_root: Lenient<Str<'a>>,
    pub repository: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Attachment<'a> {
    #[serde(borrow)]
    pub display_name: Lenient<Str<'a>>,
    pub path: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolRequest<'a> {
    #[serde(borrow)]
    pub tool_call_id: Lenient<Str<'a>>,
    pub name: Lenient<Str<'a>>,
    pub arguments: Option<Json>,
}

#[derive(Deserialize)]
pub(super) struct Success<'a> {
    #[serde(borrow)]
    pub content: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Failure<'a> {
    #[serde(borrow)]
    pub message: Lenient<Str<'a>>,
    pub code: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Metrics {
    pub usage: Lenient<Counts>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Counts {
    /// Includes cache reads and writes.
    pub input_tokens: Lenient<u64>,
    pub output_tokens: Lenient<u64>,
    pub cache_read_tokens: Lenient<u64>,
    pub cache_write_tokens: Lenient<u64>,
    /// These two are set only in the counts of a single request.
    pub model: Lenient<String>,
    pub api_call_id: Lenient<String>,
}

impl Counts {
    /// The counts of a single request. The input includes cached tokens.
    pub fn tokens(&self) -> Tokens {
        let narrow = |count: Lenient<u64>| count.and_then(|count| u32::try_from(count).ok());
        Tokens {
            input: narrow(self.input_tokens),
            output: narrow(self.output_tokens),
            cache_read: narrow(self.cache_read_tokens),
            cache_write: narrow(self.cache_write_tokens),
            cache_write_1h: None,
        }
    }
}

impl Event<'_> {
    /// The counts of the request that this event reports. Earlier versions report no ordinary request, and
    /// their compactions are left to their totals. `is_logging` says that a request was reported before.
    pub fn request(&self, is_logging: bool) -> Option<&Counts> {
        let data = self.data.as_ref()?;
        match self.kind.or_empty() {
            "session.usage_record" => data.usage.as_ref(),
            "session.compaction_complete" if is_logging => data.compaction_tokens_used.as_ref(),
            _ => None,
        }
    }
}

impl Data<'_> {
    /// A tool's output or error message.
    pub fn output(&self) -> Option<&str> {
        let result = self.result.as_ref().and_then(|result| result.content.as_deref());
        result.or_else(|| self.error.as_ref()?.message.text())
    }
}
