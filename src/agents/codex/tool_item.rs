//! The `item_completed` event of a tool that a script ran.

use serde::Deserialize;

use super::tools;
use crate::agents::common::{Lenient, Prose, Str, Time, join, new_call, status_of_exit, target};
use crate::model::{Call, CallKind, CallResult, CallStatus, Json};

pub(super) struct ToolItem {
    /// Named and shaped like a direct call of the tool. Its time is when the tool started.
    pub call: Call,
    pub result: CallResult,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    payload: Event<'a>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    item: Item<'a>,
    started_at_ms: Time,
}

#[derive(Deserialize)]
struct Item<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
    id: Lenient<Str<'a>>,
    status: Lenient<Str<'a>>,

    command: Option<Json>,
    exit_code: Lenient<i64>,
    aggregated_output: Lenient<Str<'a>>,

    changes: Option<Json>,
    stdout: Lenient<Str<'a>>,
    stderr: Lenient<Str<'a>>,

    server: Lenient<Str<'a>>,
    tool: Lenient<Str<'a>>,
    arguments: Option<Json>,
    result: Lenient<McpResult<'a>>,
    error: Lenient<McpError<'a>>,
}

#[derive(Deserialize)]
struct McpResult<'a> {
    #[serde(borrow)]
    content: Prose<'a>,
    #[serde(rename = "isError")]
    is_error: Lenient<bool>,
}

#[derive(Deserialize)]
struct McpError<'a> {
    #[serde(borrow)]
    message: Lenient<Str<'a>>,
}

impl ToolItem {
    /// `None` unless the item is a command, a patch or an MCP call.
    pub fn parse(line: &str, at: Time) -> serde_json::Result<Option<Self>> {
        let Event { item, started_at_ms } = serde_json::from_str::<Line>(line)?.payload;
        let status = item.status();
        let (id, started_at) = (item.id.or_empty(), started_at_ms.0.or(at.0));
        let call = |name: &str, input| new_call(tools::key(id), started_at, Some(id), name, tools::kind(name), input);
        let (call, text) = match item.kind.or_empty() {
            "CommandExecution" => {
                let words = Json::object([("command", item.command.unwrap_or_default())]);
                let command = target(CallKind::Shell, &words).unwrap_or_default();
                let input = Json::object([("cmd", Json::string(&command))]);
                (call("exec_command", input), item.aggregated_output.or_empty().to_owned())
            }
            "FileChange" => {
                let changes = item.changes.unwrap_or_default();
                let first_file = changes.root().fields().and_then(|mut files| Some(files.next()?.0.into_owned()));
                let call = Call { target: first_file, ..call("apply_patch", Json::object([("changes", changes)])) };
                (call, join([item.stdout.or_empty(), item.stderr.or_empty()]))
            }
            "McpToolCall" => {
                let name = format!("mcp__{}__{}", item.server.or_empty(), item.tool.or_empty());
                let error = item.error.as_ref().and_then(|error| error.message.owned());
                let text = error.or(item.result.0.map(|result| result.content.into_text()));
                (call(&name, item.arguments.unwrap_or_else(Json::empty_object)), text.unwrap_or_default())
            }
            _ => return Ok(None),
        };
        let result = CallResult::new(call.key, at.0, status, *item.exit_code, Some(text));
        Ok(Some(Self { call, result }))
    }
}

impl Item<'_> {
    fn status(&self) -> CallStatus {
        match self.status.or_empty() {
            "declined" => CallStatus::Denied,
            "failed" => CallStatus::Error,
            _ if self.result.as_ref().is_some_and(|result| result.is_error.is_true()) => CallStatus::Error,
            _ => status_of_exit(*self.exit_code),
        }
    }
}
