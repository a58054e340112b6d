//! OpenCode's tool calls, each of which holds its result.

use super::rows::Piece;
use crate::agents::common::{Time, new_call, status_of_exit};
use crate::model::{Call, CallKind, CallResult, CallStatus, Key};

const REFUSALS: [&str; 2] = ["The user rejected permission", "The user has specified a rule"];

fn kind(name: &str) -> CallKind {
    match name {
        "bash" | "shell" => CallKind::Shell,
        "read" => CallKind::Read,
        "write" | "edit" | "multiedit" | "apply_patch" | "patch" => CallKind::Edit,
        "grep" | "glob" | "list" => CallKind::Search,
        "webfetch" | "websearch" | "codesearch" => CallKind::Web,
        "task" | "subagent" => CallKind::Agent,
        _ => CallKind::Other,
    }
}

pub(super) fn call(key: Key, mut piece: Piece, message_at: Time) -> Call {
    let state = piece.state.0.take().unwrap_or_default();
    let times = state.time.or(*piece.time).unwrap_or_default();
    let exit_code = state.metadata.and_then(|metadata| *metadata.exit);
    let outcome = match state.status.or_empty() {
        "completed" => {
            // OpenCode turns a call to an unknown tool into a successful call to `invalid`.
            let status = if piece.tool() == "invalid" { CallStatus::Error } else { status_of_exit(exit_code) };
            Some((status, state.output.0.map_or_else(|| state.content.into_text(), String::from)))
        }
        "error" => {
            let error = state.error.unwrap_or_default();
            let text = error.as_str().or(error["message"].as_str()).unwrap_or_default();
            Some((failure(text), text.to_owned()))
        }
        _ => None,
    };
    let result = outcome.map(|(status, text)| CallResult::new(key, times.completed.0, status, exit_code, Some(text)));
    let (at, input) = (times.created.0.or(message_at.0), state.input.unwrap_or_default());
    Call { result, ..new_call(key, at, piece.call_id(), piece.tool(), kind(piece.tool()), input) }
}

fn failure(text: &str) -> CallStatus {
    let text = text.trim_start_matches("Error: ");
    if REFUSALS.iter().any(|opening| text.starts_with(opening)) {
        CallStatus::Denied
    } else if text.starts_with("Tool execution aborted") {
        CallStatus::Cancelled
    } else {
        CallStatus::Error
    }
}
