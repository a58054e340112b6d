//! A turn that is fit to learn from: a person's prompt, the work, and a final answer.

use crate::model::{CallStatus, Digest, Ending, Role};
use crate::store::{Body, FinishedTurn, Message, Step, ToolCall};

/// What an agent writes in its model's place when it resumes a turn that was cut short.
const FILLER: &str = "No response requested.";

pub(super) struct Exchange {
    pub prompt: String,
    pub work: Vec<Move>,
    pub answer: String,
    pub ending: Ending,
    pub next_prompt: Option<String>,
}

/// Something that the model did on the way to its answer.
pub(super) enum Move {
    Say(String),
    /// With the response that made it, which parallel calls share.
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
                Body::Message(Message { role: Role::Assistant, text, .. }) => Move::Say(text),
                Body::Message(_) => continue,
                Body::ToolCall(call) => Move::Call(Box::new(call), response),
            });
            ends_inherited = inherited;
        }
        // Words that a call follows were a preamble, not an answer.
        let Move::Say(answer) = work.pop()? else { return None };
        work.retain(|it| !matches!(it, Move::Call(call, _) if !has_result(call)));
        let exchange = Self { prompt, work, answer, ending, next_prompt };
        Some(exchange).filter(|exchange| !ends_inherited && exchange.answer != FILLER)
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.work.iter().filter_map(|it| match it {
            Move::Call(call, _) => Some(&**call),
            Move::Say(_) => None,
        })
    }

    pub fn calls_mut(&mut self) -> impl Iterator<Item = &mut ToolCall> {
        self.work.iter_mut().filter_map(|it| match it {
            Move::Call(call, _) => Some(&mut **call),
            Move::Say(_) => None,
        })
    }
}

fn has_result(call: &ToolCall) -> bool {
    call.result.is_some() || !matches!(call.status, CallStatus::Pending | CallStatus::Unknown)
}
