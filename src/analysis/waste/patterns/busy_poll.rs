//! A command is repeated quickly, and its output does not change.

use jiff::Timestamp;

use super::{Definition, Finding, Pattern, Step, Weight, start};
use crate::analysis::waste::shell::Action;
use crate::model::{CallKind, Digest};

pub(super) const DEFINITION: Definition = Definition {
    name: "BUSY_POLL",
    advice: "Wait with one blocking command or a long sleep, instead of asking again and again.",
    instruction: "Wait for a job with one blocking command, such as `gh run watch`, and do not poll it.",
    weight: Weight::Rate,
    start: start::<BusyPoll>,
};

const MIN_POLLS: u32 = 4;

#[derive(Default)]
struct BusyPoll {
    last: Option<(Digest, Option<Timestamp>)>,
    polls: u32,
}

impl Pattern for BusyPoll {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        if step.does_only(&[Action::Wait]) {
            return None;
        }
        let is_quick_repeat = self
            .last
            .replace((step.identity, step.at))
            .is_some_and(|(identity, at)| identity == step.identity && !step.is_long_after(at));
        let is_unchanged = step.result.is_some() && step.repeats.as_ref().is_some_and(|it| it.has_same_output);
        self.polls = if is_quick_repeat && is_unchanged { self.polls + 1 } else { 1 };
        (step.kind == CallKind::Shell && self.polls >= MIN_POLLS)
            .then(|| Finding::at(step, format!("{} keeps giving the same answer", step.quoted())))
    }
}
