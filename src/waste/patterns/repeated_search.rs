//! The same search gives the same result, or search after search finds nothing.

use super::{Definition, Finding, Index, Pattern, Step, start};
use crate::waste::output::found_nothing;
use crate::waste::shell::Action;

pub(super) const DEFINITION: Definition = Definition {
    name: "REPEATED_SEARCH",
    advice: "Use the results that you have. If searches find nothing, list the folder or open the likely file instead of guessing.",
    charged: true,
    start: start::<RepeatedSearch>,
};

const EMPTY_RUN: u32 = 5;

#[derive(Default)]
struct RepeatedSearch {
    next: Index,
    /// Searches before this step may fairly be repeated.
    stale_before: Index,
    /// Searches that are issued together count once: that is how a rename is proved complete.
    empty_batches: u32,
    last_batch: Option<Index>,
}

impl Pattern for RepeatedSearch {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        self.next = step.index + 1;
        if step.does(Action::Wait) {
            self.stale_before = self.next;
        }
        let is_search = step.does(Action::Search) && step.only(&[Action::Search, Action::Read]);
        if !(is_search
            && step.failure().is_none()
            && step.result.as_deref().is_some_and(found_nothing))
        {
            self.empty_batches = 0;
        } else if self.last_batch.replace(step.batch) != Some(step.batch) {
            self.empty_batches += 1;
        }

        let repeats = step.repeats.as_ref().filter(|earlier| earlier.index >= self.stale_before);
        if is_search && repeats.is_some_and(|earlier| earlier.gave_the_same) {
            return Some(Finding::at(
                step,
                format!("the search {} gave the same result again", step.quoted()),
            ));
        }
        (self.empty_batches >= EMPTY_RUN).then(|| {
            Finding::at(step, format!("{EMPTY_RUN} or more searches in a row found nothing"))
        })
    }

    fn injected(&mut self) {
        self.stale_before = self.next;
    }
}
