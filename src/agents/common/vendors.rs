//! The shapes of messages that agents took from their model's vendor.

use std::borrow::Cow;

use serde::Deserialize;

use super::{Content, Item, Lenient, Media, Prose, Str, join, json_or_text};
use crate::model::{Call, CallKind, Json};

/// A tool call in OpenAI's chat format.
#[derive(Deserialize)]
pub(crate) struct FunctionCall {
    pub id: Lenient<String>,
    function: Lenient<Function>,
}

#[derive(Deserialize)]
struct Function {
    name: Lenient<String>,
    /// JSON, usually within a string.
    arguments: Option<Json>,
}

impl FunctionCall {
    pub fn to_call(&self, item: &Item, kind: fn(&str) -> CallKind) -> Call {
        let name = self.function.as_ref().map_or("", |function| function.name.or_empty());
        let arguments = self.function.as_ref().and_then(|function| function.arguments.as_ref());
        let input = arguments.map(|input| input.as_str().map_or_else(|| input.clone(), |text| json_or_text(&text)));
        item.call(self.id.text(), name, kind(name), input)
    }
}

/// A content block in Anthropic's format.
#[derive(Default, Deserialize)]
pub(crate) struct AnthropicBlock<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lenient<Str<'a>>,
    pub text: Lenient<Str<'a>>,
    pub thinking: Lenient<Str<'a>>,
    pub source: Lenient<Media<'a>>,
    pub id: Lenient<Str<'a>>,
    pub name: Lenient<Str<'a>>,
    pub input: Option<Json>,
    #[serde(alias = "toolUseID")]
    pub tool_use_id: Lenient<Str<'a>>,
    pub content: Prose<'a>,
    pub is_error: Lenient<bool>,
    /// Amp's result.
    pub run: Option<Json>,
}

impl<'a> Content<'a, AnthropicBlock<'a>> {
    /// A plain string is one block of text.
    pub fn into_blocks(self) -> Vec<AnthropicBlock<'a>> {
        match self {
            Self::Text(text) => vec![AnthropicBlock { text: Lenient(Some(text)), ..AnthropicBlock::default() }],
            Self::Blocks(blocks) => blocks,
        }
    }

    /// Each text, with placeholders for media.
    pub fn texts(&self) -> Vec<Cow<'_, str>> {
        let Self::Blocks(blocks) = self else {
            return Vec::from_iter(self.plain().map(Cow::from));
        };
        let texts = blocks.iter().filter_map(|block| match block.text.text() {
            Some(text) => (!text.trim().is_empty()).then_some(text.into()),
            None => block.source.as_ref()?.placeholder().map(Cow::Owned),
        });
        texts.collect()
    }

    pub fn thinking(&self) -> String {
        join(self.blocks().iter().map(|block| block.thinking.or_empty()))
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &AnthropicBlock<'a>> {
        self.blocks().iter().filter(move |block| block.kind.text() == Some(kind))
    }
}
