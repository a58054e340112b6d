//! Reads the export of a conversation from the database.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::database::Export;
use super::tools;
use crate::agents::common::{Item, Lenient, Occurrences, OpenCalls, Time};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Call, CallResult, CallStatus, Digest, Ending, Fact, Json, Role, SessionRef};

#[derive(Serialize, Deserialize)]
pub(super) struct HistoryReader;

#[derive(Deserialize)]
struct Conversation {
    history: Lenient<Vec<Lenient<Exchange>>>,
}

/// Early versions write the first two fields as an array.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Exchange {
    user: Lenient<User>,
    assistant: Lenient<Assistant>,
    request_metadata: Lenient<Request>,
}

#[derive(Deserialize)]
struct User {
    content: Lenient<UserContent>,
    timestamp: Time,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct UserContent {
    prompt: Lenient<Input>,
    tool_use_results: Lenient<Input>,
    cancelled_tool_uses: Lenient<Input>,
}

#[derive(Deserialize)]
struct Input {
    prompt: Lenient<String>,
    tool_use_results: Lenient<Vec<Lenient<ToolResult>>>,
}

#[derive(Deserialize)]
struct ToolResult {
    tool_use_id: Lenient<String>,
    status: Lenient<String>,
    content: Lenient<Vec<Json>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Assistant {
    response: Lenient<Reply>,
    tool_use: Lenient<Reply>,
}

#[derive(Default, Deserialize)]
struct Reply {
    message_id: Lenient<String>,
    content: Lenient<String>,
    tool_uses: Lenient<Vec<Lenient<ToolUse>>>,
}

#[derive(Deserialize)]
struct ToolUse {
    id: Lenient<String>,
    name: Lenient<String>,
    args: Option<Json>,
}

#[derive(Default, Deserialize)]
struct Request {
    model_id: Lenient<String>,
    request_start_timestamp_ms: Time,
}

impl Reader for HistoryReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let row: Export<Lenient<Conversation>> = serde_json::from_str(text)?;
        out.enter(&SessionRef::new(row.id));
        out.facts([row.directory.map(Fact::LikelyCwd)]);
        for millis in [row.created_at, row.updated_at].into_iter().flatten() {
            out.active_at(Timestamp::from_millisecond(millis).ok());
        }
        let history = row.conversation.0.and_then(|conversation| conversation.history.0);
        let history = history.ok_or(Unreadable::Damaged("a conversation without a history"))?;
        let (mut keys, mut calls) = Default::default();
        history.into_iter().filter_map(|it| it.0).for_each(|exchange| exchange.read(&mut keys, &mut calls, out));
        Ok(())
    }
}

impl Exchange {
    fn read(self, keys: &mut Occurrences, calls: &mut OpenCalls, out: &mut Output) {
        let request = self.request_metadata.0.unwrap_or_default();
        let reply = self.assistant.0.and_then(|it| it.response.0.or(it.tool_use.0)).unwrap_or_default();
        let at = request.request_start_timestamp_ms.0.or(self.user.as_ref().and_then(|user| user.timestamp.0));
        let key = keys.key(Digest::of(reply.message_id.text().unwrap_or(reply.content.or_empty())));
        let item = Item::new(key, at).with_model(request.model_id.owned());

        if let Some(UserContent { prompt, tool_use_results, cancelled_tool_uses }) =
            self.user.0.and_then(|it| it.content.0)
        {
            let is_cancelled = cancelled_tool_uses.is_some();
            for input in [prompt, tool_use_results, cancelled_tool_uses].into_iter().filter_map(|it| it.0) {
                for result in input.tool_use_results.items() {
                    let pieces = result.content.iter().flatten().filter_map(|piece| piece.root().fields()?.next());
                    let pieces = pieces.filter(|(kind, _)| kind != "Image").map(|(_, value)| value);
                    let key = calls.close(result.tool_use_id.or_empty());
                    let result = tools::result(key, result.status.or_empty() == "Error", pieces);
                    let status = if is_cancelled { CallStatus::Cancelled } else { result.status };
                    out.result(CallResult { status, ..result });
                }
                item.part("prompt").emit_message(Role::User, input.prompt.or_empty(), out);
            }
        }

        item.emit_message(Role::Assistant, reply.content.or_empty(), out);
        if reply.tool_uses.items().next().is_none() {
            out.end_turn(Ending::Completed);
        }
        for ToolUse { id, name, args } in reply.tool_uses.into_items() {
            let call = tools::call(key.part("call").part(id.or_empty()), at, id.or_empty(), name.or_empty(), args);
            calls.open(&call);
            out.call(Call { response: Some(key.part("usage")), ..call });
        }
    }
}
