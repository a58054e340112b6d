//! A turn that can serve as a training example: a user's prompt, the model's work, and a final answer.

use std::ops::RangeInclusive;

use crate::analysis::waste::is_reminder;
use crate::model::{CallStatus, Digest, Ending, Role};
use crate::store::{Body, FinishedTurn, Message, Step, ToolCall};

/// The placeholder reply that an agent inserts when it resumes an interrupted turn.
pub(super) const PLACEHOLDER_REPLY: &str = "No response requested.";

pub(super) struct Exchange {
    pub turn: u64,
    pub positions: RangeInclusive<u64>,
    pub prompt: String,
    pub work: Vec<WorkItem>,
    pub answer: String,
    pub ending: Ending,
    pub next_prompt: Option<String>,
    pub next_reply: Option<String>,
    /// The agent had not answered the turn before when this one began.
    pub follows_unfinished_work: bool,
    /// The answer came right after injected text, such as a subagent's report, which no example has.
    pub answers_injected_text: bool,
}

/// A message or tool call that comes before the final answer.
pub(super) enum WorkItem {
    Text(String),
    Call(Box<WorkCall>),
}

pub(super) struct WorkCall {
    pub call: ToolCall,
    pub position: u64,
    /// Identifies the model response, which parallel calls share.
    pub response: Option<Digest>,
}

impl Exchange {
    pub fn of(turn: FinishedTurn) -> Option<Self> {
        let FinishedTurn { ending, steps, next_prompt, next_reply, follows_unfinished_work, .. } = turn;
        if ending == Ending::Interrupted || steps.iter().any(|(step, _)| step.withdrawn) {
            return None;
        }
        let (turn, positions) = (steps.first()?.0.turn?, steps.first()?.0.position..=steps.last()?.0.position);
        let mut steps = steps.into_iter();
        let Body::Message(Message { role: Role::User, text: prompt, .. }) = steps.next()?.0.body else {
            return None;
        };
        let (mut work, mut ends_inherited) = (Vec::new(), false);
        let (mut follows_injected, mut answers_injected_text) = (false, false);
        for (Step { body, inherited, position, .. }, response) in steps {
            work.push(match body {
                Body::Message(Message { role: Role::Assistant, text, .. }) => WorkItem::Text(text),
                Body::Message(Message { role, text, .. }) => {
                    follows_injected |= role == Role::System && !work.is_empty() && !is_reminder(&text);
                    continue;
                }
                Body::ToolCall(call) => WorkItem::Call(Box::new(WorkCall { call, position, response })),
            });
            (ends_inherited, answers_injected_text) = (inherited, std::mem::take(&mut follows_injected));
        }
        // The turn must end with text. Text followed by a call is a preamble, not an answer.
        let WorkItem::Text(answer) = work.pop()? else { return None };
        work.retain(|it| !matches!(it, WorkItem::Call(it) if !has_result(&it.call)));
        (!ends_inherited && answer != PLACEHOLDER_REPLY).then_some(Self {
            turn,
            positions,
            prompt,
            work,
            answer,
            ending,
            next_prompt,
            next_reply,
            follows_unfinished_work,
            answers_injected_text,
        })
    }

    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &ToolCall> {
        self.work.iter().filter_map(|it| match it {
            WorkItem::Call(it) => Some(&it.call),
            WorkItem::Text(_) => None,
        })
    }

    pub fn calls_mut(&mut self) -> impl Iterator<Item = &mut ToolCall> {
        self.work.iter_mut().filter_map(|it| match it {
            WorkItem::Call(it) => Some(&mut it.call),
            WorkItem::Text(_) => None,
        })
    }

    /// What the agent said before its final answer.
    pub fn remarks(&self) -> impl Iterator<Item = &str> {
        self.work.iter().filter_map(|it| match it {
            WorkItem::Text(text) => Some(text.as_str()),
            WorkItem::Call(_) => None,
        })
    }
}

fn has_result(call: &ToolCall) -> bool {
    call.result.is_some() || !matches!(call.status, CallStatus::Pending | CallStatus::Unknown)
}
