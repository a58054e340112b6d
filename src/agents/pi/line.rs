//! What Pi writes.

use std::borrow::Cow;

use serde::Deserialize;

use crate::agents::common::{Content, Lenient, Media, Prose, Str, Time, join};
use crate::model::{Json, Tokens};

#[derive(Deserialize)]
pub(super) struct Line<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lenient<Str<'a>>,
    /// In the header, the session's id. Entries of old files have none until the file is migrated.
    pub id: Lenient<Str<'a>>,
    pub timestamp: Time,
    pub cwd: Lenient<Str<'a>>,
    /// The path of the file that a fork was made from.
    #[serde(rename = "parentSession")]
    pub parent_session: Lenient<Str<'a>>,
    #[serde(rename = "branchedFrom")]
    pub branched_from: Lenient<Str<'a>>,
    pub name: Lenient<Str<'a>>,
    /// Oh My Pi's `name`.
    pub title: Lenient<Str<'a>>,
    pub summary: Lenient<Str<'a>>,
    pub content: Prose<'a>,
    pub usage: Lenient<Counts>,
    pub message: Lenient<Body<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Body<'a> {
    #[serde(borrow)]
    pub role: Lenient<Str<'a>>,
    pub timestamp: Time,
    pub content: Content<'a, Block<'a>>,
    pub model: Lenient<Str<'a>>,
    pub usage: Lenient<Counts>,
    pub stop_reason: Lenient<Str<'a>>,
    pub error_message: Lenient<Str<'a>>,
    pub tool_call_id: Lenient<Str<'a>>,
    pub tool_name: Lenient<Str<'a>>,
    pub is_error: Lenient<bool>,
    pub command: Lenient<Str<'a>>,
    pub output: Lenient<Str<'a>>,
    /// Where one of OpenClaw's prompts came from.
    pub provenance: Lenient<Provenance<'a>>,
    pub details: Lenient<Details<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Provenance<'a> {
    #[serde(borrow)]
    pub kind: Lenient<Str<'a>>,
}

/// What OpenClaw adds to a result.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Details<'a> {
    #[serde(borrow)]
    pub status: Lenient<Str<'a>>,
    pub exit_code: Lenient<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Block<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
    text: Lenient<Str<'a>>,
    thinking: Lenient<Str<'a>>,
    mime_type: Lenient<Str<'a>>,
    data: Lenient<Str<'a>>,
    pub id: Lenient<Str<'a>>,
    pub name: Lenient<Str<'a>>,
    pub arguments: Option<Json>,
}

impl<'a> Body<'a> {
    pub fn text(&self) -> String {
        match &self.content {
            Content::Text(text) => text.to_string(),
            Content::Blocks(blocks) => join(blocks.iter().filter_map(Block::text)),
        }
    }

    pub fn thinking(&self) -> String {
        join(self.content.blocks().iter().map(|block| block.thinking.or_empty()))
    }

    pub fn calls(&self) -> impl Iterator<Item = &Block<'a>> {
        self.content.blocks().iter().filter(|block| block.kind.text() == Some("toolCall"))
    }
}

impl Block<'_> {
    fn text(&self) -> Option<Cow<'_, str>> {
        self.text
            .text()
            .map(Cow::Borrowed)
            .or_else(|| Media::inline(&self.mime_type, &self.data).placeholder().map(Cow::Owned))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Counts {
    input: Lenient<u32>,
    output: Lenient<u32>,
    cache_read: Lenient<u32>,
    cache_write: Lenient<u32>,
    cache_write_1h: Lenient<u32>,
    cost: Lenient<Cost>,
}

#[derive(Deserialize)]
struct Cost {
    total: Lenient<f64>,
}

impl Counts {
    pub fn cost(&self) -> Option<f64> {
        *self.cost.as_ref()?.total
    }

    /// `None` if all counts are zero, as after a request that was aborted early.
    pub fn tokens(&self) -> Option<Tokens> {
        let counts = [self.input, self.output, self.cache_read, self.cache_write];
        counts.iter().any(|count| count.unwrap_or(0) > 0).then_some(Tokens {
            input: *self.input,
            output: *self.output,
            cache_read: *self.cache_read,
            cache_write: *self.cache_write,
            cache_write_1h: *self.cache_write_1h,
        })
    }
}
