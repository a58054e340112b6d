//! What OpenClaw adds to Pi's entries.

use super::line::Body;
use crate::model::{CallKind, CallStatus, Json, Role};

/// How the prompts begin that OpenClaw writes itself.
const INJECTED: [&str; 4] = ["[cron:", "[OpenClaw ", "Read HEARTBEAT.md", "A new session was started via /new"];

pub(super) fn role_of_prompt(body: &Body, text: &str) -> Role {
    let origin = body.provenance.as_ref().and_then(|provenance| provenance.kind.text());
    if text.contains("[Subagent Task]") && text.contains("[Subagent Context]") {
        Role::Task
    } else if origin.is_some_and(|kind| kind != "external_user") || INJECTED.iter().any(|start| text.starts_with(start))
    {
        Role::System
    } else {
        Role::User
    }
}

/// Whether the reply only repeats what was sent to a chat.
pub(super) fn is_mirror(body: &Body) -> bool {
    body.model.text() == Some("delivery-mirror")
}

/// Most tools are reached through `tool_call`. This gives the name and input of the one that it calls.
pub(super) fn called_tool(name: &str, input: Option<&Json>) -> Option<(String, Json)> {
    let input = input.filter(|_| name == "tool_call")?;
    let arguments = Some(input.get("args")).filter(|arguments| !arguments.is_null());
    Some((input.get("id").as_str()?.into(), arguments.map_or_else(Json::empty_object, Json::from)))
}

pub(super) fn kind(tool: &str) -> Option<CallKind> {
    match tool {
        "exec" => Some(CallKind::Shell),
        "apply_patch" => Some(CallKind::Edit),
        "sessions_spawn" | "subagents" => Some(CallKind::Agent),
        _ => None,
    }
}

/// Unlike in Pi, a failure need not set `isError`.
pub(super) fn outcome(body: &Body) -> (CallStatus, Option<i64>) {
    let details = body.details.as_ref();
    let exit_code = details.and_then(|details| *details.exit_code);
    let has_failed = body.is_error.is_true()
        || exit_code.is_some_and(|code| code != 0)
        || details.is_some_and(|details| matches!(details.status.or_empty(), "error" | "failed"));
    (if has_failed { CallStatus::Error } else { CallStatus::Ok }, exit_code)
}
