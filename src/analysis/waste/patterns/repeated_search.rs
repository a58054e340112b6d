//! A search is repeated with the same result, or several searches in a row find nothing.

use std::collections::HashSet;

use super::{Definition, Finding, Index, Pattern, Step, Weight, start};
use crate::analysis::waste::output::found_nothing;
use crate::analysis::waste::shell::Action;
use crate::model::Digest;

pub(super) const DEFINITION: Definition = Definition {
    name: "REPEATED_SEARCH",
    advice: "Use the results that you have. If searches find nothing, list the folder or open the likely file instead of guessing.",
    instruction: "Do not repeat a search. If two find nothing, list the folder or open the likely file.",
    weight: Weight::Rate,
    start: start::<RepeatedSearch>,
};

const MIN_EMPTY_BATCHES: u32 = 5;
/// Shorter words, such as `src`, appear in a search by chance.
const MIN_NAME_BYTES: usize = 4;

#[derive(Default)]
struct RepeatedSearch {
    /// Searches before this step may be repeated without a finding.
    stale_before: Index,
    /// The names that edits removed. An empty search for one is not waste, since it confirms a rename.
    removed: HashSet<Digest>,
    /// Searches that are issued together count once.
    empty_batches: u32,
    last_batch: Option<Index>,
}

impl Pattern for RepeatedSearch {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        if step.does(Action::Wait) {
            self.stale_before = step.index + 1;
        }
        for edit in step.applied_edits().iter().filter(|edit| !edit.old.is_empty()) {
            let kept: HashSet<_> = names(&edit.new).collect();
            self.removed.extend(names(&edit.old).filter(|name| !kept.contains(name)));
        }
        let is_search = step.does(Action::Search) && step.does_only(&[Action::Search, Action::Read]);
        if !(is_search
            && step.failure().is_none()
            && step.result.as_deref().is_some_and(found_nothing)
            && !names(&step.target).any(|name| self.removed.contains(&name)))
        {
            self.empty_batches = 0;
        } else if self.last_batch.replace(step.batch) != Some(step.batch) {
            self.empty_batches += 1;
        }

        let repeats = step.repeats.as_ref().filter(|earlier| earlier.index >= self.stale_before);
        if is_search && repeats.is_some_and(|earlier| earlier.has_same_output) {
            return Some(Finding::at(step, format!("the search {} gave the same result again", step.quoted())));
        }
        (self.empty_batches >= MIN_EMPTY_BATCHES)
            .then(|| Finding::at(step, format!("{MIN_EMPTY_BATCHES} or more searches in a row found nothing")))
    }
}

fn names(text: &str) -> impl Iterator<Item = Digest> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| word.len() >= MIN_NAME_BYTES).map(Digest::of)
}
