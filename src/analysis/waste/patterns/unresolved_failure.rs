//! Work is committed, or the turn ends, while tests fail.

use std::collections::HashSet;

use super::{Definition, Finding, Pattern, Step, Weight, start};
use crate::analysis::waste::shell::Action;
use crate::analysis::waste::words::file_name;

pub(super) const DEFINITION: Definition = Definition {
    name: "UNRESOLVED_FAILURE",
    advice: "The last test run failed. Fix it and run it again, or say plainly that it still fails and why.",
    instruction: "Do not commit or finish while tests fail, unless you say so plainly.",
    weight: Weight::Advice,
    start: start::<UnresolvedFailure>,
};

#[derive(Default)]
struct UnresolvedFailure {
    /// The names of the files that this turn has edited.
    edited: HashSet<String>,
    passed_since_edit: bool,
    failing: Option<Finding>,
}

impl Pattern for UnresolvedFailure {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        for edit in step.applied_edits().iter().filter(|edit| edit.is_code()) {
            self.edited.insert(file_name(&edit.path).to_owned());
            self.passed_since_edit = false;
        }
        if step.does(Action::Test) {
            self.failing = self.own_failure(step);
            self.passed_since_edit |= step.failure().is_none();
        }
        self.failing.take_if(|_| step.does(Action::Commit) && step.failure().is_none())
    }

    fn at_end(&self) -> Option<Finding> {
        self.failing.clone()
    }
}

impl UnresolvedFailure {
    /// A failure that this turn's edits may have caused.
    fn own_failure(&self, step: &Step) -> Option<Finding> {
        let failure = step.failure().filter(|_| !self.edited.is_empty())?;
        // If the agent's own tests pass and a wider run fails in other files, assume that those failed before.
        let result = step.result.as_deref().unwrap_or_default();
        let is_elsewhere = self.passed_since_edit && !self.edited.iter().any(|name| result.contains(name));
        (!is_elsewhere)
            .then(|| Finding::at(step, format!("{} was left failing: {}", step.quoted(), failure.describe())))
    }
}
