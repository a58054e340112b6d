//! What Gemini CLI writes.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::agents::common::genai::Parts;
use crate::agents::common::genai::ResultDisplay;
use crate::agents::common::{Lenient, Str, Time};
use crate::model::{Json, Tokens};

/// A header, a message or an operation. A document is a header with `messages`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Line<'a> {
    #[serde(borrow)]
    pub session_id: Lenient<Str<'a>>,
    pub project_hash: Lenient<Str<'a>>,
    pub start_time: Time,
    pub kind: Lenient<Str<'a>>,
    pub summary: Lenient<Str<'a>>,
    pub messages: Lenient<Vec<Lenient<Line<'a>>>>,

    #[serde(rename = "$set")]
    pub set: Lenient<Box<Line<'a>>>,
    #[serde(rename = "$patch")]
    pub patch: Option<IgnoredAny>,
    #[serde(rename = "$rewindTo")]
    pub rewind_to: Lenient<Str<'a>>,

    pub id: Lenient<Str<'a>>,
    pub timestamp: Time,
    #[serde(rename = "type")]
    pub author: Lenient<Str<'a>>,
    pub content: Parts<'a>,
    pub display_content: Parts<'a>,
    pub model: Lenient<Str<'a>>,
    pub thoughts: Lenient<Vec<Lenient<Thought<'a>>>>,
    pub tokens: Lenient<Counts>,
    pub tool_calls: Lenient<Vec<Lenient<ToolCall<'a>>>>,
}

#[derive(Deserialize)]
pub(super) struct Thought<'a> {
    #[serde(borrow)]
    pub subject: Lenient<Str<'a>>,
    pub description: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
pub(super) struct ToolCall<'a> {
    #[serde(borrow)]
    pub id: Lenient<Str<'a>>,
    pub name: Lenient<Str<'a>>,
    pub args: Option<Json>,
    pub status: Lenient<Str<'a>>,
    /// When the call ended.
    pub timestamp: Time,
    pub result: Parts<'a>,
    #[serde(rename = "resultDisplay")]
    pub display: Lenient<ResultDisplay<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Counts {
    input: Lenient<u32>,
    output: Lenient<u32>,
    cached: Lenient<u32>,
    thoughts: Lenient<u32>,
    tool: Lenient<u32>,
}

impl Counts {
    /// `input` includes `cached`. `tool` and `thoughts` are not included in any other count.
    pub fn tokens(&self) -> Tokens {
        let uncached = self.input.map(|input| input.saturating_sub(self.cached.unwrap_or(0)));
        let sum = |parts: [Option<u32>; 2]| parts.into_iter().flatten().reduce(u32::saturating_add);
        Tokens {
            input: sum([uncached, *self.tool]),
            output: sum([*self.output, *self.thoughts]),
            cache_read: *self.cached,
            ..Tokens::default()
        }
    }
}
