//! Reads a chat of claude.ai. Edits and retries are in its list too, and all are kept.

use serde::Deserialize;

use super::message_key;
use crate::agents::common::{Item, Lenient, Occurrences, Prose, Time, join};
use crate::agents::{Output, Unreadable};
use crate::model::{Call, CallKind, CallResult, CallStatus, Digest, Ending, Json, Role, SessionRef, TitleRank};

#[derive(Deserialize)]
struct Chat<'a> {
    uuid: Lenient<String>,
    name: Lenient<String>,
    created_at: Time,
    #[serde(borrow)]
    chat_messages: Vec<Lenient<Message<'a>>>,
}

#[derive(Deserialize)]
struct Message<'a> {
    uuid: Lenient<String>,
    sender: Lenient<String>,
    created_at: Time,
    text: Lenient<String>,
    #[serde(borrow)]
    content: Lenient<Vec<Lenient<Block<'a>>>>,
    attachments: Lenient<Vec<Lenient<File>>>,
    files: Lenient<Vec<Lenient<File>>>,
}

#[derive(Deserialize)]
struct File {
    file_name: Lenient<String>,
    extracted_content: Lenient<String>,
}

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(rename = "type")]
    kind: Lenient<String>,
    text: Lenient<String>,
    thinking: Lenient<String>,
    id: Lenient<String>,
    name: Lenient<String>,
    input: Option<Json>,
    tool_use_id: Lenient<String>,
    #[serde(borrow)]
    content: Prose<'a>,
    is_error: Lenient<bool>,
}

pub(super) fn read(text: &str, fallback_id: &str, out: &mut Output) -> Result<(), Unreadable> {
    let chat: Chat = serde_json::from_str(text)?;
    out.enter(&SessionRef::new(chat.uuid.text().unwrap_or(fallback_id)));
    out.title(TitleRank::Chosen, chat.name.owned());
    out.active_at(chat.created_at.0);
    let mut occurrences = Occurrences::default();
    for message in chat.chat_messages.into_iter().filter_map(|message| message.0) {
        let (text, at) = (message.text(), message.created_at.0);
        let key = message.uuid.text().map_or_else(|| occurrences.key(Digest::of(&text)), |id| message_key(id, at));
        match message.sender.or_empty() {
            "human" => message.prompt(&Item::new(key, at), text, out),
            "assistant" => message.reply(&Item::new(key, at), text, out),
            unknown => out.skip(Unreadable::Unknown(unknown.to_owned())),
        }
    }
    Ok(())
}

impl Message<'_> {
    /// Where there are blocks, `text` also has the reasoning and a notice for each tool.
    fn text(&self) -> String {
        match self.content.items().next() {
            Some(_) => join(self.content.items().map(|block| block.text.or_empty())),
            None => self.text.or_empty().to_owned(),
        }
    }

    /// Long pasted text becomes an attachment, which may be the whole prompt.
    fn prompt(&self, item: &Item, typed: String, out: &mut Output) {
        let attached = join(self.attachments.items().map(|file| file.extracted_content.or_empty()));
        if typed.trim().is_empty() {
            let files = self.files.items().filter_map(|file| Some(format!("[{}]", file.file_name.text()?)));
            item.emit_message(Role::User, join([attached].into_iter().chain(files)), out);
        } else {
            item.emit_message(Role::User, typed, out);
            item.part("attachments").emit_message(Role::System, attached, out);
        }
    }

    fn reply(self, item: &Item, text: String, out: &mut Output) {
        item.emit_message(Role::Thinking, join(self.content.items().map(|block| block.thinking.or_empty())), out);
        let (mut calls, mut occurrences) = (Vec::<Call>::new(), Occurrences::default());
        let mut first_open = 0;
        for Block { kind, id, name, input, tool_use_id, content, is_error, .. } in self.content.into_items() {
            match kind.or_empty() {
                "tool_use" => {
                    let call = item.call(id.text(), name.or_empty(), kind_of(name.or_empty()), input);
                    let occurrence = occurrences.digest(Digest::of(id.text().unwrap_or(call.input.text())));
                    calls.push(Call { key: call.key.part(&occurrence.0.to_string()), ..call });
                }
                "tool_result" => {
                    // Ids can be null, and calls then pair with results in order.
                    let is_its_call = |call: &&mut Call| match call.call_id.as_deref().zip(tool_use_id.text()) {
                        Some((id, answered)) => id == answered,
                        None => name.text().is_none_or(|name| name == call.name),
                    };
                    let status = if is_error.is_true() { CallStatus::Error } else { CallStatus::Ok };
                    if let Some(call) =
                        calls[first_open..].iter_mut().filter(|call| call.result.is_none()).find(is_its_call)
                    {
                        call.result = Some(CallResult::new(call.key, None, status, None, Some(content.into_text())));
                    }
                    first_open += calls[first_open..].iter().take_while(|call| call.result.is_some()).count();
                }
                _ => {}
            }
        }
        for call in calls {
            let unknown = || CallResult::new(call.key, None, CallStatus::Unknown, None, None);
            out.call(Call { result: Some(call.result.unwrap_or_else(unknown)), ..call });
        }
        item.emit_message(Role::Assistant, text, out);
        out.end_turn(Ending::Completed);
    }
}

/// The other tools work in a sandbox, so they change no file of the user's.
fn kind_of(name: &str) -> CallKind {
    if matches!(name, "web_search" | "web_fetch") { CallKind::Web } else { CallKind::Other }
}
