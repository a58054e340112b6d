//! Kiro's tool calls and their results, in any of its formats.

use jiff::Timestamp;
use serde::Deserialize;

use crate::agents::common::{Lenient, join, new_call, status_of_exit};
use crate::model::{Call, CallKind, CallResult, CallStatus, Json, JsonRef, Key};

pub(super) fn kind(name: &str) -> CallKind {
    match name {
        "shell" | "execute_bash" | "execute_cmd" | "execute_pwsh" => CallKind::Shell,
        "read" | "fs_read" | "read_file" | "read_files" => CallKind::Read,
        "write" | "fs_write" | "fs_append" | "str_replace" | "delete_file" => CallKind::Edit,
        "glob" | "grep" | "grep_search" | "file_search" | "list_directory" => CallKind::Search,
        "web_search" | "web_fetch" => CallKind::Web,
        "subagent" | "use_subagent" | "invoke_sub_agent" => CallKind::Agent,
        _ => CallKind::Other,
    }
}

pub(super) fn call(key: Key, at: Option<Timestamp>, id: &str, name: &str, input: Option<Json>) -> Call {
    let call = new_call(key, at, Some(id), name, kind(name), input.unwrap_or_else(Json::empty_object));
    let first_path = || call.input.get("operations").items()?.find_map(|it| it.get("path").as_str()).map(String::from);
    Call { target: call.target.clone().or_else(first_path), ..call }
}

#[derive(Deserialize)]
struct CommandOutput {
    /// Such as `2` or `exit status: 2`.
    exit_status: Json,
    stdout: Lenient<String>,
    stderr: Lenient<String>,
}

/// A result of the CLI, whose pieces are text or JSON. A command that failed is reported as a success.
pub(super) fn result<'a>(key: Key, is_error: bool, pieces: impl Iterator<Item = JsonRef<'a>>) -> CallResult {
    let (mut exit_code, mut is_killed) = (None, false);
    let text = join(pieces.map(Json::from).map(|piece| match serde_json::from_str::<CommandOutput>(piece.text()) {
        Ok(CommandOutput { exit_status, stdout, stderr }) => {
            let status = exit_status.as_str().unwrap_or(exit_status.text().into());
            exit_code = status.rsplit(' ').next().and_then(|code| code.parse().ok());
            is_killed = status.starts_with("signal");
            join([stdout.or_empty(), stderr.or_empty()])
        }
        Err(_) => piece.as_str().map_or_else(|| piece.text().to_owned(), String::from),
    }));
    let status = match is_error || is_killed {
        true if text.starts_with("Tool use was cancelled") => CallStatus::Cancelled,
        true => CallStatus::Error,
        false => status_of_exit(exit_code),
    };
    CallResult::new(key, None, status, exit_code, Some(text))
}
