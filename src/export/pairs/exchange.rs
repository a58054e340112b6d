//! A turn that can serve as a training example: a user's prompt, the model's work, and a final answer.

use crate::model::{CallStatus, Digest, Ending, Role};
use crate::store::{Body, FinishedTurn, Message, Step, ToolCall};

/// The placeholder reply that an agent inserts when it resumes an interrupted turn.
const PLACEHOLDER_REPLY: &str = "No response requested.";

pub(super) struct Exchange {
    pub prompt: String,
    pub work: Vec<WorkItem>,
    pub answer: String,
    pub ending: Ending,
    pub next_prompt: Option<String>,
}

/// A message or tool call that comes before the final answer.
pub(super) enum WorkItem {
    Text(String),
    /// The digest identifies the model response, which parallel calls share.
    Call(Box<ToolCall>, Option<Digest>),
}

impl Exchange {
    pub fn of(FinishedTurn { ending, steps, next_prompt, .. }: FinishedTurn) -> Option<Self> {
        if ending == Ending::Interrupted || steps.iter().any(|(step, _)| step.withdrawn) {
            return None;
        }
        let mut steps = steps.into_iter();
        let Body::Message(Message { role: Role::User, text: prompt, .. }) = steps.next()?.0.body else {
            return None;
        };
        let (mut work, mut ends_inherited) = (Vec::new(), false);
        for (Step { body, inherited, .. }, response) in steps {
            work.push(match body {
                Body::Message(Message { role: Role::Assistant, text, .. }) => WorkItem::Text(text),
                Body::Message(_) => continue,
                Body::ToolCall(call) => WorkItem::Call(Box::new(call), response),
            });
            ends_inherited = inherited;
        }
        // The turn must end with text. Text followed by a call is a preamble, not an answer.
        let WorkItem::Text(answer) = work.pop()? else { return None };
        work.retain(|it| !matches!(it, WorkItem::Call(call, _) if !has_result(call)));
        let exchange = Self { prompt, work, answer, ending, next_prompt };
        Some(exchange).filter(|exchange| !ends_inherited && exchange.answer != PLACEHOLDER_REPLY)
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.work.iter().filter_map(|it| match it {
            WorkItem::Call(call, _) => Some(&**call),
            WorkItem::Text(_) => None,
        })
    }

    pub fn calls_mut(&mut self) -> impl Iterator<Item = &mut ToolCall> {
        self.work.iter_mut().filter_map(|it| match it {
            WorkItem::Call(call, _) => Some(&mut **call),
            WorkItem::Text(_) => None,
        })
    }
}

fn has_result(call: &ToolCall) -> bool {
    call.result.is_some() || !matches!(call.status, CallStatus::Pending | CallStatus::Unknown)
}
