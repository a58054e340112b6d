//! A line of a conversation's log.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::agents::common::{Lenient, Str, Time};
use crate::model::{Json, Key, Tokens};

#[derive(Deserialize)]
pub(super) struct Step<'a> {
    #[serde(rename = "step_index", deserialize_with = "index")]
    pub index: u32,
    #[serde(borrow)]
    pub source: Lenient<Str<'a>>,
    #[serde(rename = "type")]
    pub kind: Lenient<Str<'a>>,
    pub status: Lenient<Str<'a>>,
    pub created_at: Time,
    pub content: Lenient<Str<'a>>,
    pub thinking: Lenient<Str<'a>>,
    pub tool_calls: Lenient<Vec<Lenient<ToolCall<'a>>>>,
    pub error: Lenient<Str<'a>>,
    pub exit_code: Lenient<i64>,
    pub model: Lenient<Str<'a>>,
    input_tokens: Lenient<u32>,
    output_tokens: Lenient<u32>,
    cache_read_tokens: Lenient<u32>,
}

#[derive(Deserialize)]
pub(super) struct ToolCall<'a> {
    #[serde(borrow)]
    pub name: Lenient<Str<'a>>,
    pub args: Option<Json>,
}

fn index<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    Lenient::deserialize(deserializer)?.0.ok_or_else(|| Error::custom("`step_index` is not a whole number"))
}

impl Step<'_> {
    /// The key includes the time, since an undo reuses indexes. It cannot include the text, which one
    /// of the two logs truncates.
    pub fn key(&self, what: &str) -> Key {
        Key::local(&[what, &self.index.to_string(), &self.created_at.key_part()])
    }

    pub fn text(&self) -> &str {
        self.content.text().unwrap_or(self.error.or_empty())
    }

    pub fn tokens(&self) -> Option<Tokens> {
        let tokens = Tokens {
            input: *self.input_tokens,
            output: *self.output_tokens,
            cache_read: *self.cache_read_tokens,
            ..Tokens::default()
        };
        (tokens != Tokens::default()).then_some(tokens)
    }
}
