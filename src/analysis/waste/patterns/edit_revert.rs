//! An edit undoes an earlier edit of the same turn.

use std::collections::{HashMap, HashSet};

use super::{Definition, Event, Finding, Index, Pattern, Step, Weight, start};
use crate::analysis::waste::edits::Edit;
use crate::analysis::waste::reaction::splits_commits;
use crate::analysis::waste::shell::Action;
use crate::model::Digest;

pub(super) const DEFINITION: Definition = Definition {
    name: "EDIT_REVERT",
    advice: "You are going back and forth. Decide on the approach before you edit again.",
    instruction: "Decide on the approach before you edit, and do not try changes to see what happens.",
    weight: Weight::Rate,
    start: start::<EditRevert>,
};

const LOGGING: [&str; 8] = ["print", "console.", "dbg!", "log.", "logger.", "debug", "puts ", "echo "];

#[derive(Default)]
pub(super) struct EditRevert {
    /// The edits that could be undone, with the index and position of the step that made each.
    made: HashMap<Digest, (Index, u64)>,
    last_pass: Option<Index>,
    /// The steps between the latest failing test run and the passing one just before it.
    broke_tests: std::ops::Range<Index>,
    is_splitting_commits: bool,
}

impl Pattern for EditRevert {
    fn event(&mut self, event: &Event) -> Option<Finding> {
        self.is_splitting_commits |= matches!(event, Event::Prompt(text) if splits_commits(text));
        None
    }

    fn step(&mut self, step: &Step) -> Option<Finding> {
        let (_, edit) = self.undone_by(step)?;
        Some(Finding::at(step, format!("an edit of `{}` undid an earlier one", edit.path)))
    }
}

impl EditRevert {
    /// Takes in the next step. Returns the position of the edit that it undoes, and the edit that does so.
    pub fn undone_by<'s>(&mut self, step: &'s Step) -> Option<(u64, &'s Edit)> {
        let mut undone = None;
        for edit in step.applied_edits().iter().filter(|edit| edit.old != edit.new) {
            let path = Digest::of(&edit.path);
            if let Some((made, position)) = self.made.remove(&path.and(&edit.new).and(&edit.old))
                && made < step.index
                && !self.was_temporary(made)
                && !only_removes_logging(edit)
            {
                undone = Some((position, edit));
            }
            self.made.insert(path.and(&edit.old).and(&edit.new), (step.index, step.position));
        }
        if step.does(Action::Test) && step.failure().is_none() {
            self.last_pass = Some(step.index);
        } else if let Some(pass) = self.last_pass.take_if(|_| step.does(Action::Test)) {
            self.broke_tests = pass..step.index + 1;
        }
        undone
    }

    /// Whether an edit was meant to be undone. Breaking working code and seeing a test fail checks the test.
    pub fn was_temporary(&self, edit: Index) -> bool {
        self.is_splitting_commits || self.broke_tests.contains(&edit)
    }
}

pub(super) fn only_removes_logging(edit: &Edit) -> bool {
    let [old, new] = [&edit.old, &edit.new].map(|text| text.lines().map(str::trim).collect::<HashSet<_>>());
    let logs = |line: &&str| LOGGING.iter().any(|call| line.to_lowercase().contains(call));
    new.is_subset(&old) && old.difference(&new).any(logs)
}
