//! A new test is added together with the change that it covers, and is never seen to fail.

use super::{Definition, Finding, Pattern, Step, Weight, start};
use crate::analysis::waste::outcome::Outcome;
use crate::analysis::waste::shell::Action;

pub(super) const DEFINITION: Definition = Definition {
    name: "RED_TEST_SKIPPED",
    advice: "Run the new test without the change, and see it fail, before you trust it.",
    instruction: "Run each new test before the fix, and see it fail.",
    weight: Weight::Advice,
    start: start::<RedTestSkipped>,
};

#[derive(Default)]
struct RedTestSkipped {
    /// A file with a new test that has not run yet.
    unrun: Option<String>,
    edited_source: bool,
}

impl Pattern for RedTestSkipped {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        for edit in step.applied_edits() {
            if edit.adds_test() {
                self.unrun = Some(edit.path.clone());
            } else {
                self.edited_source |= edit.is_code() && !edit.is_in_tests();
            }
        }
        let path = self.unrun.take_if(|_| step.does(Action::Test))?;
        let edited_source = std::mem::take(&mut self.edited_source);
        (edited_source && matches!(step.outcome, Outcome::Succeeded)).then(|| {
            Finding::at(
                step,
                format!("the new test in `{path}` passed on its first run, with the source already changed"),
            )
        })
    }
}
