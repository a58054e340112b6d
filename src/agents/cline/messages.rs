//! Reads the messages of a session in the store.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::tools;
use crate::agents::common::{Content, Item, Lenient, Media, Occurrences, OpenCalls, Str, Time, join};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Digest, Ending, Fact, Json, Key, Role, SessionRef, Tokens};

/// `msg_` and eight random characters.
const UNIQUE_ID_LENGTH: usize = 12;

#[derive(Serialize, Deserialize)]
pub(super) struct MessagesReader {
    session: SessionRef,
    parent: Option<SessionRef>,
}

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    messages: Lenient<Vec<Lenient<Body<'a>>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    #[serde(borrow)]
    id: Lenient<Str<'a>>,
    role: Lenient<Str<'a>>,
    ts: Time,
    content: Content<'a, Block<'a>>,
    model_info: Lenient<Model<'a>>,
    metrics: Lenient<Metrics>,
}

#[derive(Deserialize)]
struct Model<'a> {
    #[serde(borrow)]
    id: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metrics {
    /// Includes cached tokens.
    input_tokens: Lenient<u32>,
    output_tokens: Lenient<u32>,
    cache_read_tokens: Lenient<u32>,
    cache_write_tokens: Lenient<u32>,
    cost: Lenient<f64>,
}

#[derive(Deserialize)]
pub(super) struct Block<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
    text: Lenient<Str<'a>>,
    thinking: Lenient<Str<'a>>,
    #[serde(rename = "mediaType")]
    media_type: Lenient<Str<'a>>,
    data: Lenient<Str<'a>>,
    pub id: Lenient<Str<'a>>,
    pub name: Lenient<Str<'a>>,
    pub input: Option<Json>,
    tool_use_id: Lenient<Str<'a>>,
    pub is_error: Lenient<bool>,
    #[serde(borrow)]
    pub content: Option<&'a RawValue>,
}

impl MessagesReader {
    /// Only the path identifies a subagent, since its file holds the parent's session id.
    pub fn new(folder: &str, stem: &str) -> Self {
        let own = SessionRef::new(folder);
        if stem == folder {
            Self { session: own, parent: None }
        } else {
            Self { session: SessionRef::within(stem, folder), parent: Some(own) }
        }
    }
}

impl Reader for MessagesReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.session.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let Document { messages } = serde_json::from_str(text)?;
        if messages.is_none() {
            return Err(Unreadable::Damaged("no list of messages"));
        }
        if let Some(parent) = &self.parent {
            out.fact(Fact::Parent(parent.clone()));
            out.fact(Fact::CwdOf(parent.clone()));
        }
        let (mut calls, mut occurrences) = (OpenCalls::default(), Occurrences::default());
        for body in messages.items() {
            let text = body.text();
            let item = Item::new(body.key(&text, &mut occurrences), body.ts.0);
            out.active_at(item.at);
            if body.role.text() == Some("assistant") {
                reply(item, body, text, &mut calls, out);
                continue;
            }
            let role = match (body.role.or_empty(), body.blocks("tool_result").next()) {
                ("user", None) if self.parent.is_some() => Role::Task,
                ("user", None) => Role::User,
                _ => Role::System,
            };
            for block in body.blocks("tool_result") {
                out.result(tools::result(calls.close(block.tool_use_id.or_empty()), &item, block));
            }
            item.emit_message(role, text, out);
        }
        Ok(())
    }
}

impl<'a> Body<'a> {
    fn blocks(&self, kind: &'static str) -> impl Iterator<Item = &Block<'a>> {
        self.content.blocks().iter().filter(move |block| block.kind.text() == Some(kind))
    }

    fn text(&self) -> String {
        let Content::Text(text) = &self.content else {
            return join(self.content.blocks().iter().filter_map(Block::text));
        };
        strip_user_input_tag(text).to_owned()
    }

    /// A fork copies its parent's messages with their ids. The time may be added to a message
    /// later, so it is part of the key only where the id is too short to be unique.
    fn key(&self, text: &str, occurrences: &mut Occurrences) -> Key {
        match (self.id.text(), self.ts.millis()) {
            (Some(id), _) if id.len() >= UNIQUE_ID_LENGTH => Key::global(&["message", id]),
            (Some(id), Some(at)) => Key::global(&["message", id, &at.to_string()]),
            (Some(id), None) => Key::local(&["message", id]),
            (None, _) => {
                let calls = self.blocks("tool_use").map(|block| block.id.or_empty());
                occurrences.key(calls.fold(Digest::of(self.role.or_empty()).and(text), Digest::and))
            }
        }
    }
}

impl Block<'_> {
    fn text(&self) -> Option<Cow<'_, str>> {
        self.text
            .text()
            .map(|text| strip_user_input_tag(text).into())
            .or_else(|| Media::inline(&self.media_type, &self.data).placeholder().map(Cow::Owned))
    }
}

/// Newer versions wrap what was typed in a tag that names the mode.
fn strip_user_input_tag(text: &str) -> &str {
    let inside = text.strip_prefix("<user_input").and_then(|rest| rest.strip_suffix("</user_input>"));
    inside.and_then(|inside| inside.split_once('>')).map_or(text, |(_, typed)| typed)
}

fn reply(item: Item, body: &Body, text: String, calls: &mut OpenCalls, out: &mut Output) {
    let item = item.with_model(body.model_info.as_ref().and_then(|model| model.id.owned()));
    let ends_turn = !text.is_empty() && body.blocks("tool_use").next().is_none();
    item.emit_message(Role::Thinking, join(body.blocks("thinking").map(|it| it.thinking.or_empty())), out);
    item.emit_message(Role::Assistant, text, out);
    for block in body.blocks("tool_use") {
        let call = tools::call(&item, block);
        calls.open(&call);
        out.call(call);
    }
    if let Some(metrics) = &*body.metrics {
        let tokens = Tokens {
            input: *metrics.input_tokens,
            output: *metrics.output_tokens,
            cache_read: *metrics.cache_read_tokens,
            cache_write: *metrics.cache_write_tokens,
            cache_write_1h: None,
        };
        out.usage(item.usage(tokens.less_cached_input()).with_cost(*metrics.cost));
    }
    if ends_turn {
        out.end_turn(Ending::Completed);
    }
}
