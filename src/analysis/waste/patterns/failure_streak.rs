//! One call after another fails.

use super::{Definition, Finding, Index, Pattern, Step, Weight, start};

pub(super) const DEFINITION: Definition = Definition {
    name: "FAILURE_STREAK",
    advice: "Nothing that you try is working. Check your assumptions about the environment, or ask for help.",
    instruction: "After three failed calls in a row, stop and check your assumptions, or ask.",
    weight: Weight::Rate,
    start: start::<FailureStreak>,
};

const MIN_LENGTH: u32 = 4;

#[derive(Default)]
struct FailureStreak {
    /// The streak's first batch, and its length.
    streak: Option<(Index, u32)>,
}

impl Pattern for FailureStreak {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        if step.failure().is_none() || !step.applied_edits().is_empty() {
            self.streak = None;
            return None;
        }
        let (first_batch, length) = self.streak.get_or_insert((step.batch, 0));
        *length += 1;
        (*length >= MIN_LENGTH && *first_batch != step.batch)
            .then(|| Finding::at(step, format!("{MIN_LENGTH} or more calls in a row failed")))
    }
}
