//! Reads the log of the CLI 2.x. A rewind copies its lines to a new session, so the keys are global.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tools;
use crate::agents::common::{Item, Lenient, OpenCalls, Time, join};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Call, Ending, Json, JsonRef, Key, Role, SessionRef};

#[derive(Serialize, Deserialize)]
pub(super) struct LogReader {
    session: SessionRef,
    /// The time of the last prompt. No other line has one.
    at: Option<Timestamp>,
    calls: OpenCalls,
    /// The reply on the previous line, which the next line may continue.
    reply: Option<Reply>,
}

#[derive(Serialize, Deserialize)]
struct Reply {
    key: Key,
    text: String,
    thinking: String,
    has_calls: bool,
}

#[derive(Deserialize)]
struct Line {
    kind: Lenient<String>,
    data: Lenient<Data>,
}

#[derive(Default, Deserialize)]
struct Data {
    message_id: Lenient<String>,
    content: Lenient<Vec<Lenient<Block>>>,
    meta: Lenient<Meta>,
    summary: Lenient<String>,
}

#[derive(Deserialize)]
struct Meta {
    timestamp: Time,
}

#[derive(Deserialize)]
struct Block {
    kind: Lenient<String>,
    data: Option<Json>,
}

impl Data {
    fn blocks(&self, kind: &str) -> impl Iterator<Item = JsonRef<'_>> {
        let blocks = self.content.items().filter(move |block| block.kind.or_empty() == kind);
        blocks.filter_map(|block| block.data.as_ref().map(Json::root))
    }

    fn text(&self, kind: &str) -> String {
        join(self.blocks(kind).filter_map(|data| data.as_str().or_else(|| data.get("text").as_str())))
    }
}

impl LogReader {
    pub fn new(session: SessionRef) -> Self {
        Self { session, at: None, calls: OpenCalls::default(), reply: None }
    }

    /// The prompt's time is part of the key, in case an id is unique only within its session.
    fn key(&self, data: &Data) -> Key {
        match data.message_id.text() {
            Some(id) => Key::global(&["message", id, &Time(self.at).key_part()]),
            None => Key::content(&["message", &data.text("text")]),
        }
    }

    fn reply(&mut self, data: &Data, previous: Option<Reply>, out: &mut Output) {
        let (key, mut text, mut thinking) = (self.key(data), data.text("text"), data.text("thinking"));
        let mut has_calls = data.blocks("toolUse").next().is_some();
        if let Some(previous) = previous.filter(|previous| previous.key == key && data.message_id.is_some()) {
            (text, thinking) = (join([previous.text, text]), join([previous.thinking, thinking]));
            has_calls |= previous.has_calls;
        }
        let item = Item::new(key, self.at);
        item.emit_message(Role::Thinking, &thinking, out);
        item.emit_message(Role::Assistant, &text, out);
        for tool in data.blocks("toolUse") {
            let [id, name] = ["toolUseId", "name"].map(|field| tool.get(field).as_str().unwrap_or_default());
            let call_key =
                if data.message_id.is_some() { key.part("call").part(&id) } else { Key::local(&["call", &id]) };
            let call = tools::call(call_key, self.at, &id, &name, Some(tool.get("input").into()));
            self.calls.open(&call);
            out.call(Call { response: Some(key.part("usage")), ..call });
        }
        if !has_calls {
            out.end_turn(Ending::Completed);
        }
        self.reply = Some(Reply { key, text, thinking, has_calls });
    }
}

impl Reader for LogReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.session.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let Line { kind, data } = serde_json::from_str(text)?;
        let (data, previous) = (data.0.unwrap_or_default(), self.reply.take());
        for result in data.blocks("toolResult") {
            let key = self.calls.close(&result.get("toolUseId").as_str().unwrap_or_default());
            let is_error = result.get("status").as_str().as_deref() == Some("error");
            let pieces = result.get("content").items().into_iter().flatten();
            let pieces = pieces.filter(|piece| piece.get("kind").as_str().as_deref() != Some("image"));
            out.result(tools::result(key, is_error, pieces.map(|piece| piece.get("data"))));
        }
        match kind.or_empty() {
            "Prompt" => {
                self.at = data.meta.as_ref().and_then(|meta| meta.timestamp.0).or(self.at);
                let images = data.blocks("image").map(|_| "[image]".to_owned());
                let text = join([data.text("text")].into_iter().chain(images));
                Item::new(self.key(&data), self.at).emit_message(Role::User, text, out);
            }
            "AssistantMessage" => self.reply(&data, previous, out),
            "Compaction" => {
                let summary = data.summary.or_empty();
                let key = Key::global(&["compaction", summary, &Time(self.at).key_part()]);
                Item::new(key, self.at).emit_compaction(summary, out);
            }
            "Clear" => Item::new(Key::content(&["clear"]), self.at).emit_message(Role::Command, "/clear", out),
            "ToolResults" => {}
            unknown => return Err(Unreadable::Unknown(unknown.to_owned())),
        }
        Ok(())
    }
}
