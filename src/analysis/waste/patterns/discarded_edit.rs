//! The agent writes something, and takes most of it out again within the turn.

use super::edit_revert::{EditRevert, only_removes_logging};
use super::{Definition, Event, Finding, Index, Pattern, Step, Weight, start};
use crate::analysis::waste::authorship::Removal;
use crate::analysis::waste::words::file_name;

pub(super) const DEFINITION: Definition = Definition {
    name: "DISCARDED_EDIT",
    advice: "You are throwing away what you just wrote. Read the code around it, and settle the approach before you edit again.",
    instruction: "Read the callers and the types involved, and settle the approach, before the first edit.",
    weight: Weight::Cost,
    start: start::<DiscardedEdit>,
};

#[derive(Default)]
struct DiscardedEdit {
    first_step: Option<Index>,
    reverts: EditRevert,
}

impl Pattern for DiscardedEdit {
    fn event(&mut self, event: &Event) -> Option<Finding> {
        self.reverts.event(event)
    }

    fn step(&mut self, step: &Step) -> Option<Finding> {
        let first_step = *self.first_step.get_or_insert(step.index);
        let evidence = |path| format!("an edit of `{}` was taken out again", file_name(path));
        let is_waste =
            |it: &&Removal| it.index >= first_step && it.is_discarded() && !self.reverts.was_temporary(it.index);
        let removals: Vec<_> = step.removals.iter().filter(is_waste).collect();
        // EDIT_REVERT charges the edit that undoes another. The other is wasted too, however small it is.
        if let Some((position, edit)) = self.reverts.undone_by(step) {
            return Some(Finding { steps: vec![position], evidence: evidence(&edit.path) });
        }
        // Logging and files that are deleted again were there to find something out.
        let cleans_up = step.applied_edits().iter().any(|edit| only_removes_logging(edit) || edit.empties_file());
        let first = removals.first().filter(|_| !cleans_up)?;
        Some(Finding::of_removals(step, &removals, evidence(&first.path)))
    }
}
