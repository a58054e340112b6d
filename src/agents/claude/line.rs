//! The fields that are read from a line. The others, which are most of the bytes, are skipped without
//! copying.
//!
//! One struct serves all types of line, because `type` may come last and a tagged enum would
//! buffer everything before it.

use serde::Deserialize;

use super::applied::ToolUseResult;
use crate::agents::common::{AnthropicBlock, Content, Lenient, Str, Time};
use crate::model::Tokens;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Line<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lenient<Str<'a>>,
    pub subtype: Lenient<Str<'a>>,
    pub uuid: Lenient<Str<'a>>,
    pub timestamp: Time,
    pub session_id: Lenient<Str<'a>>,
    pub request_id: Lenient<Str<'a>>,
    pub cwd: Lenient<Str<'a>>,
    pub git_branch: Lenient<Str<'a>>,
    pub is_sidechain: Lenient<bool>,
    pub is_meta: Lenient<bool>,
    pub is_compact_summary: Lenient<bool>,
    pub is_api_error_message: Lenient<bool>,
    /// The kind of an API error.
    pub error: Lenient<Str<'a>>,
    pub prompt_source: Lenient<Str<'a>>,
    pub origin: Lenient<Origin<'a>>,
    pub message: Lenient<Body<'a>>,
    pub tool_use_result: Lenient<ToolUseResult<'a>>,
    pub attachment: Lenient<Attachment<'a>>,
    pub summary: Lenient<Str<'a>>,
    pub leaf_uuid: Lenient<Str<'a>>,
    pub ai_title: Lenient<Str<'a>>,
    pub custom_title: Lenient<Str<'a>>,
}

impl Line<'_> {
    pub fn is_marked_injected(&self) -> bool {
        let origin = self.origin.as_ref().and_then(|origin| origin.kind.text());
        self.is_meta.is_true()
            || self.is_compact_summary.is_true()
            || origin.is_some_and(|kind| kind != "human")
            || self.prompt_source.text() == Some("system")
    }
}

#[derive(Deserialize)]
pub(super) struct Origin<'a> {
    #[serde(borrow)]
    kind: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Attachment<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lenient<Str<'a>>,
    pub command_mode: Lenient<Str<'a>>,
    pub prompt: Content<'a, AnthropicBlock<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Body<'a> {
    #[serde(borrow)]
    pub id: Lenient<Str<'a>>,
    pub model: Lenient<Str<'a>>,
    pub content: Content<'a, AnthropicBlock<'a>>,
    pub stop_reason: Lenient<Str<'a>>,
    pub usage: Lenient<Counts<'a>>,
}

/// A response's usage, or one of its `iterations`.
#[derive(Deserialize)]
pub(super) struct Counts<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lenient<Str<'a>>,
    pub model: Lenient<Str<'a>>,
    pub iterations: Lenient<Vec<Lenient<Counts<'a>>>>,
    input_tokens: Lenient<u32>,
    output_tokens: Lenient<u32>,
    cache_read_input_tokens: Lenient<u32>,
    cache_creation_input_tokens: Lenient<u32>,
    cache_creation: Lenient<CacheWrites>,
    service_tier: Lenient<Str<'a>>,
    speed: Lenient<Str<'a>>,
}

#[derive(Clone, Copy, Deserialize)]
struct CacheWrites {
    ephemeral_1h_input_tokens: Lenient<u32>,
}

impl Counts<'_> {
    pub fn tokens(&self) -> Tokens {
        Tokens {
            input: *self.input_tokens,
            output: *self.output_tokens,
            cache_read: *self.cache_read_input_tokens,
            cache_write: *self.cache_creation_input_tokens,
            cache_write_1h: self.cache_creation.and_then(|split| *split.ephemeral_1h_input_tokens),
        }
    }

    pub fn tier(&self) -> Option<String> {
        let mut tiers = [self.speed.text(), self.service_tier.text()].into_iter().flatten();
        tiers.find(|tier| *tier != "standard").map(str::to_owned)
    }
}
