//! Reads the export of one of the CLI's chats, and the `meta.json` beside its database.

use serde::{Deserialize, Serialize};

use super::Export;
use crate::agents::common::{Content, Item, Lenient, OpenCalls, Time, exit_code_after, join, status_of_exit};
use crate::agents::cursor::Location;
use crate::agents::cursor::chat::{Chat, kind};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{CallResult, CallStatus, Ending, Fact, Json, Key, Role, SessionRef, TitleRank};

const PLACEHOLDER_TITLE: &str = "New Agent";

#[derive(Serialize, Deserialize)]
pub(crate) struct ExportReader;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    name: Lenient<String>,
    created_at: Time,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message<'a> {
    role: Lenient<String>,
    #[serde(borrow)]
    content: Content<'a, Piece>,
    provider_options: Lenient<Options>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Piece {
    #[serde(rename = "type")]
    kind: Lenient<String>,
    text: Lenient<String>,
    tool_call_id: Lenient<String>,
    tool_name: Lenient<String>,
    args: Option<Json>,
    result: Option<Json>,
    is_error: Lenient<bool>,
    provider_options: Lenient<Options>,
}

#[derive(Deserialize)]
struct Options {
    cursor: Lenient<Details>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Details {
    model_name: Lenient<String>,
    high_level_tool_call_result: Option<Json>,
}

impl Message<'_> {
    fn pieces(&self, kind: &str) -> impl Iterator<Item = &Piece> {
        self.content.blocks().iter().filter(move |piece| piece.kind.or_empty() == kind)
    }

    fn text(&self) -> String {
        match &self.content {
            Content::Text(text) => text.to_string(),
            Content::Blocks(_) => join(self.pieces("text").map(|piece| piece.text.or_empty())),
        }
    }

    /// Cursor's notes on the message and on these pieces of it.
    fn details<'m>(&'m self, pieces: &'m [Piece]) -> impl Iterator<Item = &'m Details> {
        let options = pieces.iter().map(|piece| &piece.provider_options).chain([&self.provider_options]);
        options.filter_map(|options| options.as_ref()?.cursor.as_ref())
    }

    fn result(&self, piece: &Piece, key: Key) -> CallResult {
        let text = piece.result.as_ref().map(|result| result.as_str().unwrap_or(result.text().into()).into_owned());
        let report = text.as_deref().filter(|_| matches!(piece.tool_name.text(), None | Some("Shell")));
        let exit_code = report
            .and_then(|report| exit_code_after(report, "Exit code:").or_else(|| exit_code_after(report, "Exit code")));
        let mut reports =
            self.details(std::slice::from_ref(piece)).filter_map(|it| it.high_level_tool_call_result.as_ref());
        let is_error = piece.is_error.is_true() || reports.any(|report| report.get("isError").is_true());
        CallResult::new(
            key,
            None,
            if is_error { CallStatus::Error } else { status_of_exit(exit_code) },
            exit_code,
            text,
        )
    }
}

impl Reader for ExportReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let Export::<Lenient<Message>, Meta> { messages, id, meta } = serde_json::from_str(text)?;
        let (mut chat, mut calls) = (Chat::new(&Location { id: &id, ..Location::default() }), OpenCalls::default());
        out.enter(&chat.session());
        out.active_at(meta.created_at.0);
        out.title(TitleRank::Generated, meta.name.owned().filter(|name| name != PLACEHOLDER_TITLE));
        for message in &messages {
            let Some(message) = &**message else {
                out.skip(Unreadable::Damaged("a message that is not a JSON object"));
                continue;
            };
            let text = message.text();
            chat.model = message.details(message.content.blocks()).find_map(|details| details.model_name.owned());
            match message.role.or_empty() {
                "user" => {
                    let info = text.split_once("<user_info>").map_or("", |(_, info)| info);
                    let cwd = info.lines().find_map(|line| line.strip_prefix("Workspace Path:"));
                    out.facts([cwd.map(|cwd| Fact::Cwd(cwd.trim().to_owned()))]);
                    if text.contains("<user_query>") {
                        chat.prompt(&text, out)
                    } else {
                        chat.emit_message(Role::System, &text, out)
                    }
                }
                "assistant" => reply(message, &chat, &mut calls, out),
                "tool" | "system" => {}
                unknown => out.skip(Unreadable::Unknown(unknown.to_owned())),
            }
            for piece in message.pieces("tool-result") {
                out.result(message.result(piece, calls.close(piece.tool_call_id.or_empty())));
            }
        }
        Ok(())
    }
}

fn reply(message: &Message, chat: &Chat, calls: &mut OpenCalls, out: &mut Output) {
    chat.emit_message(Role::Thinking, &join(message.pieces("reasoning").map(|piece| piece.text.or_empty())), out);
    chat.reply(&message.text(), out);
    let inputs = message
        .pieces("tool-call")
        .flat_map(|piece| [piece.tool_call_id.or_empty(), piece.args.as_ref().map_or("", Json::text)]);
    let response = Item::new(Key::local(&inputs.collect::<Vec<_>>()), chat.at);
    for Piece { tool_call_id, tool_name, args, .. } in message.pieces("tool-call") {
        let call = response.call(tool_call_id.text(), tool_name.or_empty(), kind(tool_name.or_empty()), args.clone());
        calls.open(&call);
        out.call(call);
    }
    if message.pieces("tool-call").next().is_none() {
        out.end_turn(Ending::Completed);
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DescriptionReader(pub SessionRef);

impl Reader for DescriptionReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Description {
            title: Lenient<String>,
            cwd: Lenient<String>,
            created_at_ms: Time,
            updated_at_ms: Time,
        }

        let Description { title, cwd, created_at_ms, updated_at_ms } = serde_json::from_str(text)?;
        out.title(TitleRank::Chosen, title.owned().filter(|title| title != PLACEHOLDER_TITLE));
        out.facts([cwd.owned().map(Fact::Cwd)]);
        out.active_at(created_at_ms.0);
        out.active_at(updated_at_ms.0);
        Ok(())
    }
}
