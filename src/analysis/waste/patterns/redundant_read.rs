//! The same part of a file is read again, and has not changed.

use super::{Definition, Finding, Index, Pattern, Step, Weight, start};
use crate::analysis::waste::shell::Action;

pub(super) const DEFINITION: Definition = Definition {
    name: "REDUNDANT_READ",
    advice: "You already have this file's content. Work from it instead of reading it again.",
    instruction: "Do not read a file again unless it has changed.",
    weight: Weight::Rate,
    start: start::<RedundantRead>,
};

/// After this many steps, the earlier result may have left the model's context.
const CONTEXT_STEPS: usize = 30;

#[derive(Default)]
struct RedundantRead {
    /// Reads before this step may be repeated without a finding.
    stale_before: Index,
}

impl Pattern for RedundantRead {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        // A read after an edit, even a failed one, is justified. A read after a wait is polling.
        if step.does(Action::Edit) || step.does(Action::Wait) {
            self.stale_before = step.index + 1;
        }
        let earlier = step.repeats.as_ref().filter(|_| step.does_only(&[Action::Read]))?;
        let is_in_context = earlier.index >= self.stale_before && step.index - earlier.index <= CONTEXT_STEPS;
        (earlier.has_same_output && is_in_context)
            .then(|| Finding::at(step, format!("{} was read again, unchanged", step.quoted())))
    }
}
