//! Edits of a file keep failing, and the agent does not read the file again.

use std::collections::HashMap;

use super::{Definition, Finding, Index, Pattern, Step, Weight, start};
use crate::analysis::waste::shell::Action;
use crate::analysis::waste::words::file_name;

pub(super) const DEFINITION: Definition = Definition {
    name: "EDIT_MISFIRE",
    advice: "Read the file as it is now before you edit it again.",
    instruction: "After an edit fails, read that part of the file before you try again.",
    weight: Weight::Rate,
    start: start::<EditMisfire>,
};

#[derive(Default)]
struct EditMisfire {
    /// For each file, the batch in which an edit of it last failed.
    failed_in: HashMap<String, Index>,
}

impl Pattern for EditMisfire {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        if step.failure().is_none() && (step.does(Action::Read) || step.does(Action::Search)) {
            self.failed_in.retain(|path, _| !step.target.contains(file_name(path)));
        }
        for edit in step.applied_edits() {
            self.failed_in.remove(&edit.path);
        }
        let failed =
            step.edits.first().filter(|_| step.applied_edits().is_empty() && step.does_only(&[Action::Edit]))?;
        let before = self.failed_in.insert(failed.path.clone(), step.batch)?;
        (before != step.batch)
            .then(|| Finding::at(step, format!("another edit of `{}` failed, with no read in between", failed.path)))
    }
}
