//! Finds what the person decided in a session: rules, corrections, and answers to the agent's questions.

use std::cmp::Reverse;

use anyhow::Result;

use super::{Handover, Item, label};
use crate::export::markdown::escape::code;
use crate::export::markdown::is_brief;
use crate::model::text::one_line;
use crate::model::{CallStatus, Role};
use crate::query::outline::Turn;
use crate::store::Body;

/// Words with which a person sets a rule or corrects the work.
const RULE_WORDS: [&str; 17] = [
    "don't",
    "dont",
    "never",
    "always",
    "instead",
    "must",
    "should",
    "shouldn't",
    "prefer",
    "rather",
    "keep",
    "avoid",
    "only",
    "no",
    "stop",
    "undo",
    "revert",
];

impl Handover<'_> {
    /// The person's prompts and answers after the goal, the weightiest first, and then the latest.
    pub(super) fn decisions(&self, turns: &[&Turn], goal: Option<u64>) -> Result<Vec<Item>> {
        let mut weighed = Vec::new();
        for (index, turn) in turns.iter().enumerate() {
            let mut add = |weight: u8, position, context: String, text: &str| {
                let line = format!("- {}{context}: {}\n", label(turn), code(&one_line(typed_part(text), 280)));
                weighed.push((weight, Item { order: position, line }));
            };
            for answer in &turn.answers {
                add(3, answer.position, self.answered_call(turn, answer.position)?, &answer.text);
            }
            let is_later = goal.is_none_or(|goal| turn.position > goal);
            let Some(prompt) = turn.prompt.as_deref().filter(|_| is_later && turn.role != Some(Role::Command)) else {
                continue;
            };
            let question = index.checked_sub(1).and_then(|before| closing_question(turns[before].reply.as_deref()?));
            let context = question.filter(|_| is_brief(prompt)).map(asked).unwrap_or_default();
            if turn.request().is_some() || !context.is_empty() {
                add(weight(prompt, !context.is_empty()), turn.position, context, prompt);
            }
        }
        weighed.sort_by_key(|(weight, item)| Reverse((*weight, item.order)));
        Ok(weighed.into_iter().map(|(_, item)| item).collect())
    }

    /// What an answer replies to: the question of the call before it, or the call that it refuses.
    fn answered_call(&self, turn: &Turn, position: u64) -> Result<String> {
        let before = (self.steps)(position.saturating_sub(8).max(turn.position)..=position)?;
        let context = before.iter().rev().find_map(|step| match &step.body {
            Body::ToolCall(call) if call.status == CallStatus::Denied => {
                Some(format!(", refusing {}", self.describe(call)))
            }
            Body::ToolCall(call) => call.question().map(|question| asked(&question)),
            Body::Message(_) => None,
        });
        Ok(context.unwrap_or_default())
    }
}

fn asked(question: &str) -> String {
    format!(", asked {}", code(&one_line(question, 160)))
}

/// The question with which a reply ends. It gives a meaning to a prompt such as "yes".
fn closing_question(reply: &str) -> Option<&str> {
    let line = reply.trim_end().lines().next_back()?;
    line.ends_with('?').then(|| line.rsplit(". ").next())?
}

/// The opening of a prompt. What follows a blank line in a long one is usually pasted.
fn typed_part(prompt: &str) -> &str {
    let end = prompt.match_indices("\n\n").map(|(at, _)| at).find(|&at| at >= 40).filter(|_| prompt.len() > 400);
    &prompt[..end.unwrap_or(prompt.len())]
}

/// A rule outweighs a plain request or a choice, and those outweigh a question.
fn weight(prompt: &str, is_choice: bool) -> u8 {
    let typed = typed_part(prompt);
    let start = typed[..typed.floor_char_boundary(280)].to_lowercase().replace('’', "'");
    let mut words = start.split(|character: char| !character.is_alphabetic() && character != '\'');
    match (start.contains('?'), words.any(|word| RULE_WORDS.contains(&word))) {
        (false, true) if !is_choice => 2,
        (true, false) => 0,
        _ => 1,
    }
}
