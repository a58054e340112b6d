//! A test or build is run again with nothing changed, only to see more of its output.

use super::{Definition, Finding, Index, Pattern, Step, Weight, start};
use crate::analysis::waste::shell::Action;
use crate::model::Digest;

pub(super) const DEFINITION: Definition = Definition {
    name: "REPEATED_CHECK",
    advice: "Save the output of a check to a file, and search that instead of running the check again.",
    instruction: "Send the whole output of tests and builds to a file and search it. Do not cut it with `head` or `tail`.",
    weight: Weight::Cost,
    start: start::<RepeatedCheck>,
};

#[derive(Default)]
struct RepeatedCheck {
    /// The latest check, if nothing has changed since.
    last: Option<Run>,
}

struct Run {
    check_id: Digest,
    batch: Index,
    has_failed: bool,
    is_test: bool,
}

impl Pattern for RepeatedCheck {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        let is_check = step.does_only(&[Action::Test, Action::Build, Action::Search]) && step.tests_or_builds();
        if !is_check || step.is_unfinished() {
            self.last.take_if(|_| step.may_change_state() || step.does(Action::Wait));
            return None;
        }
        let (has_failed, is_test) = (step.failure().is_some(), step.does(Action::Test));
        let run = Run { check_id: step.check_id, batch: step.batch, has_failed, is_test };
        let last = self.last.replace(run).filter(|last| last.batch != step.batch)?;
        let shows_same_failure = last.has_failed && has_failed && last.is_test == is_test;
        (step.is_filtered && (last.check_id == step.check_id || shows_same_failure))
            .then(|| Finding::at(step, format!("{} ran a check again to see other parts of its output", step.quoted())))
    }
}
