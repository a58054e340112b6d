//! A call in a task. It has no id: what follows it, up to the next call, is its outcome.

use serde_json::{Value, json};

use super::entry::{Entry, Request};
use crate::agents::common::{Item, exit_code_after, join, json_or_text, status_of_exit};
use crate::model::{Call, CallKind, CallResult, CallStatus, Key};

pub(super) fn is_call(entry: &Entry) -> bool {
    matches!(entry.kind(), "tool" | "command" | "use_mcp_server")
}

/// What an entry says against the call before it.
pub(super) fn failure(entry: &Entry) -> Option<CallStatus> {
    match entry.kind() {
        "error" | "diff_error" => Some(CallStatus::Error),
        "clineignore_error" | "rooignore_error" | "command_permission_denied" => Some(CallStatus::Denied),
        _ => None,
    }
}

/// What came after a call.
pub(super) struct Sequel<'a> {
    /// Up to the next call or request.
    pub entries: &'a [Entry<'a>],
    /// Another call or request did come.
    pub is_closed: bool,
    /// The request that told the model of this call and of no other.
    pub report: Option<&'a Request>,
}

pub(super) fn call(response: &Item, key: Key, entry: &Entry, sequel: &Sequel) -> Call {
    let text = entry.text.or_empty();
    let mut input = match entry.kind() {
        "command" => json!({ "command": text.trim_end_matches("REQ_APP") }),
        _ => json_or_text(text),
    };
    let name = input["tool"].as_str().or(input["toolName"].as_str());
    let name = name.unwrap_or(entry.kind()).to_owned();
    let kind = if entry.kind() == "use_mcp_server" { CallKind::Other } else { kind(&name) };
    // The `content` of an edit is what to write, but that of a search is what was found.
    let found = input.as_object_mut().filter(|_| kind == CallKind::Search);
    let found = found.and_then(|input| input.remove("content"));
    let result = result(key, entry, kind, found.as_ref().and_then(Value::as_str), sequel);
    let address = input["path"].as_str().filter(|_| kind == CallKind::Web).map(str::to_owned);
    let call = response.call(Some(""), &name, kind, Some(input));
    Call { key, at: entry.ts.0, call_id: None, target: call.target.or(address), result, ..call }
}

fn kind(tool: &str) -> CallKind {
    match tool {
        "command" => CallKind::Shell,
        "readFile" => CallKind::Read,
        "editedExistingFile" | "newFileCreated" | "fileDeleted" => CallKind::Edit,
        "appliedDiff" | "insertContent" | "searchAndReplace" => CallKind::Edit,
        "searchFiles" | "codebaseSearch" | "listCodeDefinitionNames" => CallKind::Search,
        "listFilesTopLevel" | "listFilesRecursive" => CallKind::Search,
        "webFetch" | "webSearch" => CallKind::Web,
        "newTask" => CallKind::Agent,
        _ => CallKind::Other,
    }
}

fn result(key: Key, call: &Entry, kind: CallKind, found: Option<&str>, sequel: &Sequel) -> Option<CallResult> {
    let is_output = |entry: &&Entry| {
        matches!(entry.kind(), "command_output" | "mcp_server_response" | "subtask_result") || failure(entry).is_some()
    };
    let outputs = sequel.entries.iter().filter(is_output);
    let last_output = outputs.clone().next_back();
    let verdict = sequel.report.and_then(verdict).unwrap_or_default();
    let exit_code = exit_code_after(&verdict.to_lowercase().replace(':', ""), "exit code");
    let exit_code = exit_code.filter(|_| kind == CallKind::Shell);
    let was_resumed = sequel.entries.first().is_some_and(|next| next.kind() == "resume_task");
    let status = match sequel.entries.iter().find_map(failure) {
        Some(status) => status,
        None if verdict.starts_with("The user denied") => CallStatus::Denied,
        None if was_resumed && last_output.is_none() && call.ask.is_some() => CallStatus::Cancelled,
        None if sequel.is_closed || sequel.entries.iter().any(|it| !it.partial.is_true()) => status_of_exit(exit_code),
        None => return None,
    };
    let text = join(found.into_iter().chain(outputs.map(|entry| entry.text.or_empty())));
    let (at, text) = (last_output.and_then(|it| it.ts.0), Some(text).filter(|it| !it.is_empty()));
    Some(CallResult { key, at, status, exit_code, text })
}

/// The extension's own first line of a result, which is where a refusal or an exit code shows.
fn verdict(report: &Request) -> Option<&str> {
    let (_, result) = report.request.text()?.split_once("] Result:")?;
    result.trim_start().lines().next()
}
