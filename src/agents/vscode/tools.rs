//! A request's tool calls. They are recorded twice: the rounds of the finished request have their input and output,
//! and the parts of the response have their outcome.

use std::collections::HashMap;

use serde::Deserialize;

use super::request::{Part, Request};
use crate::agents::common::{Item, Lenient, join, json_or_text, number_in, status_of_exit};
use crate::model::{Call, CallKind, CallResult, CallStatus, Json, JsonRef};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Round {
    tool_calls: Lenient<Vec<Lenient<ToolCall>>>,
}

#[derive(Deserialize)]
struct ToolCall {
    id: Lenient<String>,
    name: Lenient<String>,
    arguments: Lenient<String>,
}

#[derive(Deserialize)]
pub(super) struct ToolResult {
    content: Lenient<Vec<Json>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolData {
    terminal_command_state: Lenient<CommandState>,
    command_line: Lenient<CommandLine>,
    raw_input: Option<Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommandState {
    exit_code: Lenient<i64>,
}

#[derive(Deserialize)]
struct CommandLine {
    original: Lenient<String>,
}

pub(super) fn calls(reply: &Item, request: &Request) -> Vec<Call> {
    let parts = request.invocations().filter(|part| part.sub_agent_invocation_id.text().is_none());
    let rounds: Vec<_> =
        request.metadata().into_iter().flat_map(|metadata| metadata.tool_call_rounds.items()).collect();
    if rounds.is_empty() {
        return parts.filter(|_| request.ending().is_some()).map(|part| part.call(reply)).collect();
    }
    let listed: Vec<&ToolCall> = rounds.iter().flat_map(|round| round.tool_calls.items()).collect();
    let parts: Vec<&Part> = parts.collect();
    let by_id: HashMap<_, _> = parts.iter().map(|part| (part.tool_call_id.or_empty(), part)).collect();
    let results = request.metadata().and_then(|metadata| metadata.tool_call_results.as_ref());

    let call = |(index, tool): (usize, &&ToolCall)| {
        let (id, name) = (tool.id.or_empty(), tool.name.or_empty());
        // In earlier versions the parts have unrelated ids.
        let part = by_id.get(id_in_parts(id)).or(by_id.get(id)).copied();
        let part = part.or(parts.get(index).filter(|_| parts.len() == listed.len()));
        let text = results.and_then(|results| results.get(id)?.as_ref()).map(ToolResult::text);
        let (status, exit_code) = match part.map(|part| part.outcome()) {
            Some((CallStatus::Ok, None)) if text.is_none() => (CallStatus::Unknown, None),
            outcome => outcome.unwrap_or((CallStatus::Unknown, None)),
        };
        let mut call = reply.call(tool.id.text(), name, kind(name), tool.arguments.text().map(json_or_text));
        let url = call.input.get("urls").items().and_then(|mut urls| urls.next()?.as_str()).map(String::from);
        call.target = url.or(call.target);
        Call { result: Some(CallResult::new(call.key, None, status, exit_code, text)), ..call }
    };
    listed.iter().enumerate().map(call).collect()
}

/// The rounds add a suffix to a call's id.
pub(super) fn id_in_parts(id: &str) -> &str {
    id.split_once("__vscode-").map_or(id, |(id, _)| id)
}

impl Part {
    fn outcome(&self) -> (CallStatus, Option<i64>) {
        let state = self.tool_specific_data.as_ref().and_then(|data| data.terminal_command_state.as_ref());
        let exit_code = state.and_then(|state| *state.exit_code);
        let is_refusal =
            |answer: &Json| answer.text() == "false" || matches!(number_in(answer.get("type")), Some(0 | 5));
        let status = if self.is_confirmed.as_ref().is_some_and(is_refusal) {
            CallStatus::Denied
        } else if self.result_error.as_ref().is_some_and(|error| !matches!(error.text(), "false" | "\"\""))
            || self.result_details.as_ref().is_some_and(|details| details.get("isError").is_true())
        {
            CallStatus::Error
        } else {
            status_of_exit(exit_code)
        };
        (status, exit_code)
    }

    /// The call as far as the part shows it, which is often without its input.
    pub fn call(&self, reply: &Item) -> Call {
        let (name, data) = (self.tool_id.or_empty(), self.tool_specific_data.as_ref());
        let details = self.result_details.as_ref();
        let command = data.and_then(|data| data.command_line.as_ref()?.original.text());
        let input = (command.map(|command| Json::object([("command", Json::string(command))])))
            .or_else(|| data?.raw_input.clone())
            .or_else(|| Some(json_or_text(&details?.get("input").as_str()?)));
        let output = details.and_then(|details| details.get("output").items());
        let text = output.map(|pieces| join(pieces.filter_map(|piece| piece.get("value").as_str())));
        let (call, (status, exit_code)) =
            (reply.call(self.tool_call_id.text(), name, kind(name), input), self.outcome());
        Call { result: Some(CallResult::new(call.key, None, status, exit_code, text)), ..call }
    }
}

impl ToolResult {
    /// Each piece is a string, or a tree whose leaves are text.
    fn text(&self) -> String {
        join(self.content.iter().flatten().map(|piece| {
            let mut text = piece.get("value").as_str().unwrap_or_default().into_owned();
            add_leaves(piece.get("value").get("node"), &mut text);
            text
        }))
    }
}

fn add_leaves(node: JsonRef, text: &mut String) {
    if let Some(children) = node.get("children").items() {
        children.for_each(|child| add_leaves(child, text));
    } else if let Some(leaf) = node.get("text").as_str() {
        if node.get("lineBreakBefore").is_true() && !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(&leaf);
    }
}

/// A tool has one name in the rounds and another in the parts.
fn kind(name: &str) -> CallKind {
    match name.trim_start_matches("copilot_") {
        "run_in_terminal" | "runInTerminal" => CallKind::Shell,
        "read_file" | "readFile" => CallKind::Read,
        "create_file" | "replace_string_in_file" | "multi_replace_string_in_file" | "insert_edit_into_file" => {
            CallKind::Edit
        }
        "apply_patch" | "createFile" | "replaceString" | "multiReplaceString" | "insertEdit" | "applyPatch" => {
            CallKind::Edit
        }
        "grep_search" | "file_search" | "semantic_search" | "list_dir" => CallKind::Search,
        "findTextInFiles" | "findFiles" | "searchCodebase" | "listDirectory" => CallKind::Search,
        "fetch_webpage" | "fetchWebPage" => CallKind::Web,
        "runSubagent" => CallKind::Agent,
        _ => CallKind::Other,
    }
}
