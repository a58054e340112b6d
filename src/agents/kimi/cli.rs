//! Reads the log of the retired Kimi CLI.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tools::{Counts, Outcome, Pieces, kind, text_of};
use crate::agents::common::{Item, Lenient, OpenCalls, Str, Time, json_or_text};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Call, Ending, Fact, Key, Role, SessionRef};

/// Events that are ignored on purpose. `SubagentEvent` repeats a line of the subagent's own log.
const IGNORED: &[&str] = &[
    "ApprovalRequest",
    "ApprovalRequestResolved",
    "ApprovalResponse",
    "BtwBegin",
    "BtwEnd",
    "CompactionBegin",
    "HookResolved",
    "HookTriggered",
    "MCPLoadingBegin",
    "MCPLoadingEnd",
    "Notification",
    "PlanDisplay",
    "QuestionRequest",
    "StepRetry",
    "SubagentEvent",
    "ToolCallRequest",
];

#[derive(Deserialize)]
struct Line<'a> {
    timestamp: Time,
    /// The header has none.
    #[serde(borrow)]
    message: Lenient<Event<'a>>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
    payload: Lenient<Payload<'a>>,
}

#[derive(Default, Deserialize)]
struct Payload<'a> {
    #[serde(borrow)]
    user_input: Pieces<'a>,
    text: Lenient<Str<'a>>,
    think: Lenient<Str<'a>>,
    id: Lenient<Str<'a>>,
    function: Lenient<Function<'a>>,
    arguments_part: Lenient<Str<'a>>,
    tool_call_id: Lenient<Str<'a>>,
    return_value: Lenient<Outcome<'a>>,
    token_usage: Lenient<Counts>,
}

#[derive(Deserialize)]
struct Function<'a> {
    #[serde(borrow)]
    name: Lenient<Str<'a>>,
    arguments: Lenient<Str<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CliWire {
    session: SessionRef,
    parent: Option<SessionRef>,
    /// The placeholder that has the working directory, until that has been reported.
    folder: Option<SessionRef>,
    /// The key of the reply that is being read.
    step: Option<Key>,
    /// The latest call, while its arguments are incomplete.
    unfinished: Option<StreamedCall>,
    calls: OpenCalls,
}

#[derive(Serialize, Deserialize)]
struct StreamedCall {
    step: Key,
    at: Option<Timestamp>,
    id: Option<String>,
    name: String,
    arguments: String,
}

impl StreamedCall {
    fn to_call(&self) -> Call {
        let input = Some(json_or_text(&self.arguments)).filter(|_| !self.arguments.is_empty());
        let call = Item::new(self.step, self.at).call(self.id.as_deref(), &self.name, kind(&self.name), input);
        // The key must not depend on the arguments, even for a call without an id.
        Call { key: self.step.part("call").part(self.id.as_ref().unwrap_or(&self.name)), ..call }
    }

    fn is_complete(&self) -> bool {
        self.arguments.trim_end().ends_with('}') && json_or_text(&self.arguments).as_str().is_none()
    }
}

impl Reader for CliWire {
    fn session(&self) -> Option<SessionRef> {
        Some(self.session.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let Line { timestamp, message } = serde_json::from_str(text)?;
        if let Some(folder) = self.folder.take() {
            out.facts([Some(Fact::CwdOf(folder)), self.parent.clone().map(Fact::Parent)]);
        }
        let Some(Event { kind, payload }) = message.0 else { return Ok(()) };
        let (kind, payload, at) = (kind.or_empty(), payload.0.unwrap_or_default(), timestamp.0);
        out.active_at(at);
        // A fork copies lines with their times, and nothing else identifies them.
        let item = |content: &str| Item::new(Key::global(&[kind, &timestamp.key_part(), content]), at);
        match kind {
            "TurnBegin" | "SteerInput" => {
                let text = text_of(&payload.user_input);
                let is_command = text.split_whitespace().next().is_some_and(|word| word.rfind('/') == Some(0));
                let role = if self.parent.is_some() {
                    Role::Task
                } else if is_command {
                    Role::Command
                } else {
                    Role::User
                };
                item(&text).emit_message(role, text, out);
            }
            "StepBegin" => self.step = Some(item(self.parent.as_ref().map_or("", |_| &self.session.native_id)).key),
            "ContentPart" => {
                item(payload.think.or_empty()).emit_message(Role::Thinking, payload.think.or_empty(), out);
                item(payload.text.or_empty()).emit_message(Role::Assistant, payload.text.or_empty(), out);
            }
            "ToolCall" => {
                let function = payload.function.0.ok_or(Unreadable::Damaged("a call without a function"))?;
                let (name, arguments) = (function.name.or_empty().into(), function.arguments.or_empty().into());
                let step = self.step.unwrap_or(item("").key);
                let streamed = StreamedCall { step, at, id: payload.id.owned(), name, arguments };
                let call = streamed.to_call();
                self.calls.open(&call);
                out.call(call);
                self.unfinished = Some(streamed).filter(|streamed| !streamed.is_complete());
            }
            "ToolCallPart" => {
                self.unfinished.iter_mut().for_each(|call| call.arguments.push_str(payload.arguments_part.or_empty()));
                if let Some(streamed) = self.unfinished.take_if(|call| call.is_complete()) {
                    out.call(streamed.to_call());
                }
            }
            "ToolResult" => {
                let outcome = payload.return_value.0.ok_or(Unreadable::Damaged("a result without a value"))?;
                out.result(outcome.to_result(self.calls.close(payload.tool_call_id.or_empty()), at));
            }
            "StatusUpdate" => {
                if let Some(counts) = &*payload.token_usage {
                    out.usage(Item::new(self.step.unwrap_or(item("").key), at).usage(counts.tokens()));
                }
            }
            "CompactionEnd" => item("").emit_compaction("", out),
            "StepInterrupted" => out.end_turn(Ending::Interrupted),
            "TurnEnd" => out.end_turn(Ending::Completed),
            known if IGNORED.contains(&known) => {}
            other => return Err(Unreadable::Unknown(other.to_owned())),
        }
        Ok(())
    }
}

impl CliWire {
    pub fn new(folder: &str, session: &str, subagent: Option<&str>) -> Self {
        Self {
            session: subagent.map_or_else(|| SessionRef::new(session), |agent| SessionRef::within(agent, session)),
            parent: subagent.map(|_| SessionRef::new(session)),
            folder: Some(SessionRef::of_folder(folder)),
            step: None,
            unfinished: None,
            calls: OpenCalls::default(),
        }
    }
}
