//! An edit undoes an earlier edit of the same turn.

use std::collections::{HashMap, HashSet};

use super::{Definition, Finding, Index, Pattern, Step, start};
use crate::analysis::waste::edits::Edit;
use crate::analysis::waste::shell::Action;
use crate::model::Digest;

pub(super) const DEFINITION: Definition = Definition {
    name: "EDIT_REVERT",
    advice: "You are going back and forth. Decide on the approach before you edit again.",
    charged: true,
    start: start::<EditRevert>,
};

const LOGGING: [&str; 8] = ["print", "console.", "dbg!", "log.", "logger.", "debug", "puts ", "echo "];

#[derive(Default)]
struct EditRevert {
    /// The edits that could be undone, and the step that made each.
    made: HashMap<Digest, Index>,
    last_pass: Option<Index>,
    /// The steps between the latest failing test run and the passing one just before it.
    broke_tests: std::ops::Range<Index>,
}

impl Pattern for EditRevert {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        let mut undone = None;
        for edit in step.applied_edits().iter().filter(|edit| edit.old != edit.new) {
            let path = Digest::of(&edit.path);
            match self.made.remove(&path.and(&edit.new).and(&edit.old)) {
                // Not waste: breaking working code, seeing a test fail and restoring the code checks the test.
                Some(made) if self.broke_tests.contains(&made) => {}
                Some(made) if made < step.index && !only_removes_logging(edit) => undone = Some(edit),
                _ => {}
            }
            self.made.insert(path.and(&edit.old).and(&edit.new), step.index);
        }
        if step.does(Action::Test) && step.failure().is_none() {
            self.last_pass = Some(step.index);
        } else if let Some(pass) = self.last_pass.take_if(|_| step.does(Action::Test)) {
            self.broke_tests = pass..step.index + 1;
        }
        undone.map(|edit| Finding::at(step, format!("an edit of `{}` undid an earlier one", edit.path)))
    }
}

fn only_removes_logging(edit: &Edit) -> bool {
    let [old, new] = [&edit.old, &edit.new].map(|text| text.lines().map(str::trim).collect::<HashSet<_>>());
    let logs = |line: &&str| LOGGING.iter().any(|call| line.to_lowercase().contains(call));
    new.is_subset(&old) && old.difference(&new).any(logs)
}
