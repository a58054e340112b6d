//! Continue's tool calls. A reply lists them, and its entry lists them again with their states.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use crate::agents::common::{Item, Lenient, exit_code_after, join, json_or_text, status_of_exit};
use crate::model::{Call, CallKind, CallResult, CallStatus, Json, Key};

#[derive(Deserialize)]
pub(super) struct ToolCall {
    id: Lenient<String>,
    function: Lenient<Function>,
}

#[derive(Deserialize)]
struct Function {
    name: Lenient<String>,
    arguments: Lenient<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct State {
    tool_call_id: Lenient<String>,
    tool_call: Lenient<ToolCall>,
    status: Lenient<String>,
    parsed_args: Option<Json>,
    output: Lenient<Vec<Lenient<OutputItem>>>,
}

#[derive(Deserialize)]
struct OutputItem {
    content: Lenient<String>,
    /// The editor's report on a command.
    status: Lenient<String>,
}

pub(super) fn calls<'a>(reply: &Item, listed: impl Iterator<Item = &'a ToolCall>, states: &'a [State]) -> Vec<Call> {
    let by_id: HashMap<_, _> = states.iter().map(|state| (state.tool_call_id.text(), state)).collect();
    let mut seen = HashSet::new();
    let all = listed.chain(states.iter().filter_map(|state| state.tool_call.as_ref()));
    let call = |call: &ToolCall| {
        let (function, state) = (call.function.as_ref()?, by_id.get(&call.id.text()));
        let input = function.arguments.text().map(json_or_text).or_else(|| state?.parsed_args.clone());
        let name = function.name.or_empty();
        let call = reply.call(call.id.text(), name, kind(name), input);
        Some(Call { result: state.and_then(|state| state.result(&call)), ..call })
    };
    all.filter_map(call).filter(|call| seen.insert(call.key)).collect()
}

pub(super) fn stateless_result(key: Key, text: String) -> CallResult {
    CallResult::new(key, None, CallStatus::Unknown, None, Some(text))
}

impl State {
    fn result(&self, call: &Call) -> Option<CallResult> {
        let text = join(self.output.items().map(|item| item.content.or_empty()));
        let exit_code_in = |report: &str| exit_code_after(report, "exit code").filter(|_| call.kind == CallKind::Shell);
        let reported = self.output.items().find_map(|item| exit_code_in(item.status.or_empty()));
        let (status, exit_code) = match self.status.or_empty() {
            "done" => (status_of_exit(reported), reported),
            "errored" => (CallStatus::Error, reported.or_else(|| exit_code_in(&text))),
            "canceled" if text.starts_with("Permission denied") => (CallStatus::Denied, None),
            "canceled" => (CallStatus::Cancelled, None),
            _ => return None,
        };
        Some(CallResult::new(call.key, None, status, exit_code, self.output.is_some().then_some(text)))
    }
}

fn kind(name: &str) -> CallKind {
    match name.trim_start_matches("builtin_") {
        "Bash" | "run_terminal_command" => CallKind::Shell,
        "Read" | "read_file" | "read_file_range" | "read_currently_open_file" => CallKind::Read,
        "Write" | "Edit" | "MultiEdit" => CallKind::Edit,
        "create_new_file" | "edit_existing_file" | "single_find_and_replace" | "multi_edit" => CallKind::Edit,
        "List" | "Search" | "ls" | "grep_search" | "file_glob_search" | "codebase" => CallKind::Search,
        "Fetch" | "search_web" | "fetch_url_content" => CallKind::Web,
        "Subagent" => CallKind::Agent,
        _ => CallKind::Other,
    }
}
