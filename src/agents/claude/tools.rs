//! Claude Code's tool calls and their results.

use jiff::Timestamp;
use serde_json::Value;

use super::prompt::INTERRUPTED;
use crate::agents::common::{AnthropicBlock, embedded, exit_code_on_line, join, new_call};
use crate::model::{Call, CallKind, CallResult, CallStatus, Key};

const REFUSALS: [&str; 2] = ["The user doesn't want", "Permission to use "];
const CANCELLATIONS: [&str; 3] =
    [INTERRUPTED, "<tool_use_error>Sibling tool call errored", "<tool_use_error>Cancelled"];

fn key(id: &str) -> Key {
    Key::global(&["call", id])
}

fn kind(name: &str) -> CallKind {
    match name {
        "Bash" | "PowerShell" | "mcp__workspace__bash" => CallKind::Shell,
        "Read" | "NotebookRead" => CallKind::Read,
        "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => CallKind::Edit,
        "Grep" | "Glob" | "LS" => CallKind::Search,
        "WebFetch" | "WebSearch" | "web_fetch" | "web_search" => CallKind::Web,
        "Task" | "Agent" | "SendMessage" | "Workflow" => CallKind::Agent,
        // iFlow has this format and Gemini CLI's tools.
        "run_shell_command" => CallKind::Shell,
        "read_file" | "read_many_files" => CallKind::Read,
        "replace" | "write_file" | "multi_edit" => CallKind::Edit,
        "search_file_content" | "glob" | "list_directory" => CallKind::Search,
        "task" => CallKind::Agent,
        _ => CallKind::Other,
    }
}

pub(super) fn call(block: AnthropicBlock, at: Option<Timestamp>, response: Option<Key>) -> Call {
    let name = block.name.or_empty();
    let (id, input) = (block.id.text(), block.input.unwrap_or_default());
    let key = id.map_or_else(|| Key::content(&["call", name, input.text()]), |id| key(id).reusable(at));
    Call { response, ..new_call(key, at, id, name, kind(name), input) }
}

pub(super) fn result(block: AnthropicBlock, at: Option<Timestamp>) -> CallResult {
    let text = block.content.into_text();
    let begins = |openings: &[&str]| openings.iter().any(|opening| text.starts_with(opening));
    let (status, exit_code) = if !block.is_error.is_true() {
        (CallStatus::Ok, None)
    } else if begins(&REFUSALS) {
        (CallStatus::Denied, None)
    } else if begins(&CANCELLATIONS) {
        (CallStatus::Cancelled, None)
    } else {
        let first_line = text.lines().next().unwrap_or_default();
        (CallStatus::Error, exit_code_on_line(first_line, "Exit code"))
    };
    CallResult::new(key(block.tool_use_id.or_empty()), at, status, exit_code, Some(text))
}

/// The results of tools that the API ran itself. They are rare and vary in shape, so the line is
/// parsed again as untyped JSON.
pub(super) fn server_results(line: &str, at: Option<Timestamp>) -> Vec<CallResult> {
    let result = |block: &Value| {
        let key = key(block["tool_use_id"].as_str()?);
        let failed = block["is_error"] == true || block["content"]["error_code"].is_string();
        let status = if failed { CallStatus::Error } else { CallStatus::Ok };
        Some(CallResult::new(key, at, status, None, Some(join(text_fields(&block["content"])))))
    };
    let line: Value = embedded(line).unwrap_or_default();
    line["message"]["content"].as_array().into_iter().flatten().filter_map(result).collect()
}

fn text_fields(value: &Value) -> Vec<&str> {
    const FIELDS: [&str; 7] = ["error_code", "title", "url", "text", "stdout", "stderr", "content"];
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(text_fields).collect(),
        Value::Object(_) => FIELDS.iter().flat_map(|field| text_fields(&value[field])).collect(),
        _ => Vec::new(),
    }
}
