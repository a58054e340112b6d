//! One call after another fails.

use super::{Definition, Finding, Index, Pattern, Step, start};

pub(super) const DEFINITION: Definition = Definition {
    name: "FAILURE_STREAK",
    advice: "Nothing that you try is working. Check your assumptions about the environment, or ask for help.",
    charged: true,
    start: start::<FailureStreak>,
};

const LENGTH: u32 = 4;

#[derive(Default)]
struct FailureStreak {
    /// The batch that it began in, and its length.
    streak: Option<(Index, u32)>,
}

impl Pattern for FailureStreak {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        if step.failure().is_none() || !step.changes().is_empty() {
            self.streak = None;
            return None;
        }
        let (began, length) = self.streak.get_or_insert((step.batch, 0));
        *length += 1;
        (*length >= LENGTH && *began != step.batch)
            .then(|| Finding::at(step, format!("{LENGTH} or more calls in a row failed")))
    }
}
