//! A tool call in a task. It has no id, so the entries up to the next call are taken as its result.

use super::entry::{Entry, Request};
use crate::agents::common::{Item, exit_code_after, join, json_or_text, status_of_exit};
use crate::model::{Call, CallKind, CallResult, CallStatus, Json, Key};

pub(super) fn is_call(entry: &Entry) -> bool {
    matches!(entry.kind(), "tool" | "command" | "use_mcp_server")
}

/// The failure that an entry reports for the preceding call, if any.
pub(super) fn failure(entry: &Entry) -> Option<CallStatus> {
    match entry.kind() {
        "error" | "diff_error" => Some(CallStatus::Error),
        "clineignore_error" | "rooignore_error" | "command_permission_denied" => Some(CallStatus::Denied),
        _ => None,
    }
}

/// What came after a call.
pub(super) struct Following<'a> {
    /// The entries up to the next call or request.
    pub entries: &'a [Entry<'a>],
    /// Another call or request follows, so no more entries will be added.
    pub is_closed: bool,
    /// The next request, if it reports the result of this call only.
    pub report: Option<&'a Request>,
}

pub(super) fn call(response: &Item, key: Key, entry: &Entry, following: &Following) -> Call {
    let text = entry.text.or_empty();
    let input = match entry.kind() {
        "command" => Json::object([("command", Json::string(text.trim_end_matches("REQ_APP")))]),
        _ => json_or_text(text),
    };
    let name = input.get("tool").as_str().or_else(|| input.get("toolName").as_str());
    let name = name.as_deref().unwrap_or(entry.kind()).to_owned();
    let kind = if entry.kind() == "use_mcp_server" { CallKind::Other } else { kind(&name) };
    // In a search, `content` is the result and not part of the input. In an edit it is the text to write.
    let found = (kind == CallKind::Search).then(|| input.get("content").as_str()).flatten();
    let result = result(key, entry, kind, found.as_deref(), following);
    let query = input.root().fields().filter(|_| kind == CallKind::Search).map(|fields| {
        Json::object(fields.filter(|(name, _)| name != "content").map(|(name, value)| (name, value.into())))
    });
    let input = query.unwrap_or(input);
    let url = input.get("path").as_str().filter(|_| kind == CallKind::Web).map(String::from);
    let call = response.call(Some(""), &name, kind, Some(input));
    Call { key, at: entry.ts.0, call_id: None, target: call.target.or(url), result, ..call }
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

fn result(key: Key, call: &Entry, kind: CallKind, found: Option<&str>, following: &Following) -> Option<CallResult> {
    let is_output = |entry: &&Entry| {
        matches!(entry.kind(), "command_output" | "mcp_server_response" | "subtask_result") || failure(entry).is_some()
    };
    let outputs = following.entries.iter().filter(is_output);
    let last_output = outputs.clone().next_back();
    let status_line = following.report.and_then(status_line).unwrap_or_default();
    let exit_code = exit_code_after(&status_line.to_lowercase().replace(':', ""), "exit code");
    let exit_code = exit_code.filter(|_| kind == CallKind::Shell);
    let was_resumed = following.entries.first().is_some_and(|next| next.kind() == "resume_task");
    let status = match following.entries.iter().find_map(failure) {
        Some(status) => status,
        None if status_line.starts_with("The user denied") => CallStatus::Denied,
        None if was_resumed && last_output.is_none() && call.ask.is_some() => CallStatus::Cancelled,
        None if following.is_closed || following.entries.iter().any(|it| !it.partial.is_true()) => {
            status_of_exit(exit_code)
        }
        None => return None,
    };
    let text = join(found.into_iter().chain(outputs.map(|entry| entry.text.or_empty())));
    let (at, text) = (last_output.and_then(|it| it.ts.0), Some(text).filter(|it| !it.is_empty()));
    Some(CallResult::new(key, at, status, exit_code, text))
}

/// The first line of a result. The extension writes it, and it holds any refusal or exit code.
fn status_line(report: &Request) -> Option<&str> {
    let (_, result) = report.request.text()?.split_once("] Result:")?;
    result.trim_start().lines().next()
}
