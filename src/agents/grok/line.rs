//! What Grok writes: notifications of the Agent Client Protocol, and its own additions to them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::agents::common::{Block, Lenient, Str, Time, join};
use crate::model::{Json, Tokens};

const TICKS_PER_DOLLAR: f64 = 1e10;

#[derive(Deserialize)]
pub(super) struct Line<'a> {
    pub timestamp: Time,
    #[serde(borrow)]
    pub method: Lenient<Str<'a>>,
    pub params: Lenient<Params<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Params<'a> {
    #[serde(borrow)]
    pub update: Lenient<Update<'a>>,
    #[serde(rename = "_meta")]
    pub event: Lenient<Event<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Event<'a> {
    /// The id of the session that first wrote the line, and a counter that restarts when it is resumed.
    #[serde(borrow)]
    pub event_id: Lenient<Str<'a>>,
    pub agent_timestamp_ms: Time,
    /// When the model's response began.
    pub stream_start_ms: Lenient<i64>,
}

#[derive(Deserialize)]
pub(super) struct Update<'a> {
    #[serde(borrow, rename = "sessionUpdate")]
    pub kind: Lenient<Str<'a>>,
    /// One block in a chunk, and a list in a result.
    content: Option<&'a RawValue>,
    #[serde(rename = "_meta")]
    pub details: Lenient<Details<'a>>,
    #[serde(rename = "toolCallId")]
    pub call_id: Lenient<Str<'a>>,
    pub title: Lenient<Str<'a>>,
    #[serde(rename = "rawInput")]
    pub input: Option<Json>,
    #[serde(rename = "rawOutput")]
    pub output: Lenient<RawOutput>,
    pub status: Lenient<Str<'a>>,
    pub stop_reason: Lenient<Str<'a>>,
    pub agent_result: Lenient<Str<'a>>,
    pub usage: Lenient<Counts>,
    pub target_prompt_index: Lenient<u64>,
    pub child_session_id: Lenient<Str<'a>>,
    pub summary_preview: Lenient<Str<'a>>,
}

impl Update<'_> {
    pub fn chunk(&self) -> String {
        let block = self.content.and_then(|content| serde_json::from_str::<Lenient<Block>>(content.get()).ok()?.0);
        block.and_then(Block::into_text).unwrap_or_default().into()
    }

    /// `None` if the result has no text, as with an edit.
    pub fn result(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Wrapper<'a> {
            #[serde(borrow)]
            content: Lenient<Block<'a>>,
        }

        let blocks: Lenient<Vec<Lenient<Wrapper>>> = serde_json::from_str(self.content?.get()).ok()?;
        let text = join(blocks.into_items().filter_map(|wrapper| wrapper.content.0?.into_text()));
        Some(text).filter(|text| !text.is_empty())
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Details<'a> {
    #[serde(borrow)]
    pub model_id: Lenient<Str<'a>>,
    pub prompt_index: Lenient<u64>,
    pub hide_from_scrollback: Lenient<bool>,
    pub host_turn: Lenient<bool>,
    #[serde(rename = "x.ai/tool")]
    pub tool: Lenient<Tool<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Tool<'a> {
    #[serde(borrow)]
    pub name: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
pub(super) struct RawOutput {
    pub exit_code: Lenient<i64>,
}

/// The tokens of a turn, or of one model in it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Counts {
    input_tokens: Lenient<u32>,
    output_tokens: Lenient<u32>,
    cached_read_tokens: Lenient<u32>,
    cache_creation_tokens: Lenient<u32>,
    cost_usd_ticks: Lenient<f64>,
    pub usage_is_incomplete: Lenient<bool>,
    pub model_usage: Lenient<BTreeMap<String, Lenient<Counts>>>,
}

impl Counts {
    pub fn tokens(&self) -> Tokens {
        let tokens = Tokens {
            input: *self.input_tokens,
            output: *self.output_tokens,
            cache_read: *self.cached_read_tokens,
            cache_write: *self.cache_creation_tokens,
            cache_write_1h: None,
        };
        tokens.less_cached_input()
    }

    pub fn cost(&self) -> Option<f64> {
        self.cost_usd_ticks.map(|ticks| ticks / TICKS_PER_DOLLAR)
    }
}
