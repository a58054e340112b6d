//! The person refused a call, or took it back with the agent's own undo.

use super::{Definition, Event, Finding, Pattern, Weight, start};
use crate::analysis::waste::words::subject;
use crate::model::CallKind;
use crate::store::ToolCall;

pub(super) const DEFINITION: Definition = Definition {
    name: "REJECTED_CALL",
    advice: "The person stopped this. Ask before you do something like it again.",
    instruction: "Do only what was asked. Ask before you commit, merge, delete or widen the task.",
    weight: Weight::Cost,
    start: start::<RejectedCall>,
};

/// Substrings in the names of tools that ask the person. "No" is a proper answer to those.
const ASKING_TOOLS: [&str; 4] = ["plan", "question", "ask", "input"];

#[derive(Default)]
struct RejectedCall;

impl Pattern for RejectedCall {
    fn event(&mut self, event: &Event) -> Option<Finding> {
        let (position, evidence) = match *event {
            Event::Denied(position, call) if !asks(call) => {
                (position, format!("{} was refused", subject(call.kind, &call.name, call.target.as_deref())))
            }
            Event::Undone(position) => (position, "the person rewound the session past these calls".to_owned()),
            _ => return None,
        };
        Some(Finding { steps: vec![position], evidence })
    }
}

fn asks(call: &ToolCall) -> bool {
    call.kind == CallKind::Other && ASKING_TOOLS.iter().any(|it| call.name.to_lowercase().contains(it))
}
