//! Reads the log of the IDE and of the CLI 3.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tools;
use crate::agents::common::{Item, Lenient, Prose, Recent, Time, status_of_exit};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{CallKind, CallResult, CallStatus, Digest, Ending, Json, Key, Role, SessionRef};

const IGNORED: [&str; 10] = [
    "turn_start",
    "session_start",
    "session_event",
    "session_metadata",
    "usage_summary",
    "agent_note",
    "steering_inclusion",
    "pending_interaction",
    "interaction_resolved",
    "ContextualHookInvoked",
];

#[derive(Serialize, Deserialize)]
pub(super) struct LogReader {
    session: SessionRef,
    /// The calls that have no result yet.
    calls: Recent<OpenCall>,
}

#[derive(Serialize, Deserialize)]
struct OpenCall {
    id: Digest,
    is_command: bool,
    failure: Option<CallStatus>,
}

/// Early lines have a role and content in place of the payload.
#[derive(Deserialize)]
struct Line<'a> {
    id: Lenient<String>,
    timestamp: Time,
    #[serde(borrow)]
    payload: Lenient<Payload<'a>>,
    role: Lenient<String>,
    content: Prose<'a>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Payload<'a> {
    #[serde(rename = "type")]
    kind: Lenient<String>,
    #[serde(borrow)]
    content: Prose<'a>,
    operation_type: Lenient<String>,
    tool_call_id: Lenient<String>,
    tool_name: Lenient<String>,
    args: Option<Json>,
    status: Lenient<String>,
    success: Lenient<bool>,
}

impl LogReader {
    pub fn new(session: SessionRef) -> Self {
        Self { session, calls: Recent::default() }
    }

    fn call(&mut self, payload: Payload, at: Option<Timestamp>, out: &mut Output) {
        let id = payload.tool_call_id.or_empty();
        let mut call = tools::call(Key::local(&["call", id]), at, id, payload.tool_name.or_empty(), payload.args);
        let failure = match payload.status.or_empty() {
            "failed" => Some(CallStatus::Error),
            "denied" => Some(CallStatus::Denied),
            _ => None,
        };
        // A call that was refused may get no result.
        call.result = failure.map(|status| CallResult::new(call.key, at, status, None, None));
        self.calls.retain(|open| open.id != Digest::of(id));
        self.calls.push(OpenCall { id: Digest::of(id), is_command: call.kind == CallKind::Shell, failure });
        out.call(call);
    }

    fn result(&mut self, payload: Payload, at: Option<Timestamp>, out: &mut Output) {
        let (id, text) = (payload.tool_call_id.or_empty(), payload.content.into_text());
        let call = self.calls.take(|open| open.id == Digest::of(id));
        let exit_code =
            text.trim_end().lines().next_back().and_then(|line| line.strip_prefix("Exit Code: ")?.parse().ok());
        let exit_code = exit_code.filter(|_| call.as_ref().is_none_or(|call| call.is_command));
        let status = if *payload.success == Some(false) { CallStatus::Error } else { status_of_exit(exit_code) };
        let status = call.and_then(|call| call.failure).unwrap_or(status);
        out.result(CallResult::new(Key::local(&["call", id]), at, status, exit_code, Some(text)));
    }
}

impl Reader for LogReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.session.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let Line { id, timestamp: Time(at), payload, role, content } = serde_json::from_str(text)?;
        let payload = payload.0.unwrap_or(Payload { kind: role, content, ..Payload::default() });
        out.active_at(at);
        let role = match payload.kind.or_empty() {
            "user" => Role::User,
            "assistant" if payload.operation_type.or_empty() == "Reasoning" => Role::Thinking,
            "assistant" => Role::Assistant,
            "system" => Role::System,
            kind => {
                match kind {
                    "tool_call" => self.call(payload, at, out),
                    "tool_result" => self.result(payload, at, out),
                    "turn_end" => out.end_turn(Ending::Completed),
                    _ if IGNORED.contains(&kind) => {}
                    _ => return Err(Unreadable::Unknown(kind.to_owned())),
                }
                return Ok(());
            }
        };
        let (kind, text) = (payload.kind.or_empty(), payload.content.into_text());
        let key = id.text().map_or_else(|| Key::content(&[kind, &text]), |id| Key::local(&[kind, id]));
        Item::new(key, at).emit_message(role, text, out);
        Ok(())
    }
}
