//! Codex's tool calls. Their status is recorded only in the text of their output.

use serde::Deserialize;

use super::line::Payload;
use crate::agents::common::{Lenient, Time, embedded, exit_code_on_line, join, json_or_text, new_call, status_of_exit};
use crate::model::{Call, CallKind, CallResult, CallStatus, Key};

const FAILURES: [&str; 5] =
    ["apply_patch verification failed", "collab spawn failed", "tool call error", "failed ", "error:"];

pub(super) fn key(id: &str) -> Key {
    Key::local(&["call", id])
}

pub(super) fn kind(name: &str) -> CallKind {
    match name {
        "exec_command" | "write_stdin" | "exec" | "shell" | "shell_command" | "local_shell" | "container.exec" => {
            CallKind::Shell
        }
        "view_image" | "read_file" => CallKind::Read,
        "apply_patch" => CallKind::Edit,
        "grep_files" | "list_dir" => CallKind::Search,
        "web_search" => CallKind::Web,
        "spawn_agent" | "wait_agent" | "close_agent" | "resume_agent" | "send_input" => CallKind::Agent,
        _ => CallKind::Other,
    }
}

/// `tool` is the item's type without `_call`. Built-in tools have no other name.
pub(super) fn call(tool: &str, item: Payload, at: Time) -> Call {
    let name = match (item.namespace.text(), item.name.text().unwrap_or(tool)) {
        (Some(server), name) if server.starts_with("mcp__") => {
            format!("{}__{}", server.trim_end_matches('_'), name.trim_start_matches('_'))
        }
        (_, name) => name.to_owned(),
    };
    let input = match item.arguments {
        Some(arguments) => arguments.as_str().map(|text| json_or_text(&text)).unwrap_or(arguments),
        None => item.input.or(item.action).or(item.revised_prompt).unwrap_or_default(),
    };
    let by_content = || Key::content(&["call", &at.key_part(), &name, input.text()]);
    let key = item.call_id.text().map_or_else(by_content, |id| key(id).reusable(at.0));
    // The API runs these itself, and no output follows.
    let is_finished = item.call_id.text().is_none() || matches!(tool, "web_search" | "image_generation");
    let result = is_finished.then(|| {
        let failed = item.status.text() == Some("failed");
        let status = if failed { CallStatus::Error } else { CallStatus::Ok };
        CallResult::new(key, at.0, status, None, None)
    });
    Call { result, ..new_call(key, at.0, item.call_id.text(), &name, kind(&name), input) }
}

pub(super) fn result(item: Payload, at: Time) -> CallResult {
    let first_block = item.output.blocks().first().map(|block| outcome(block.text.or_empty()));
    let text = match *item.tools {
        Some(_) => join(item.tools.items().map(|tool| tool.name.or_empty())),
        None => item.output.into_text(),
    };
    let (status, exit_code) = first_block.unwrap_or_else(|| outcome(&text));
    let (status, exit_code, text) = match Envelope::parse(&text) {
        Some(Envelope { output, metadata: Metadata { exit_code: Lenient(Some(code)) } }) => {
            (status_of_exit(Some(code)), Some(code), output)
        }
        _ => (status, exit_code, text),
    };
    CallResult::new(key(item.call_id.or_empty()), at.0, status, exit_code, Some(text))
}

/// The JSON text in which older tools wrap their output.
#[derive(Deserialize)]
struct Envelope {
    output: String,
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    exit_code: Lenient<i64>,
}

impl Envelope {
    fn parse(text: &str) -> Option<Self> {
        text.starts_with('{').then(|| embedded(text))?
    }
}

/// The part of an output that Codex wrote, as opposed to the command.
fn header(text: &str) -> &str {
    match text.split_once("\nOutput:") {
        _ if text.starts_with("Output:") => "",
        Some((header, _)) => header,
        None if text.starts_with("Chunk ID:") => text,
        None => text.lines().find(|line| !line.starts_with("Wall time")).unwrap_or_default(),
    }
}

fn outcome(output: &str) -> (CallStatus, Option<i64>) {
    let header = header(output);
    let exit_code =
        exit_code_on_line(header, "Process exited with code").or_else(|| exit_code_on_line(header, "Exit code:"));
    let first_line = header.lines().next().unwrap_or_default();
    let second_word = first_line.split(' ').nth(1).unwrap_or_default();
    let status = if exit_code.is_some() {
        status_of_exit(exit_code)
    } else if first_line.starts_with("aborted by user") {
        CallStatus::Cancelled
    } else if matches!(first_line, "exec command rejected by user" | "patch rejected by user") {
        CallStatus::Denied
    } else if second_word.trim_end_matches([':', '.', ',', ';']) == "failed"
        || FAILURES.iter().any(|opening| first_line.starts_with(opening))
    {
        CallStatus::Error
    } else {
        CallStatus::Ok
    };
    (status, exit_code)
}
