//! A turn ends with code that has been parsed and never run.

use super::{Definition, Finding, Pattern, Step, Weight, start};
use crate::analysis::waste::edits::Edit;
use crate::analysis::waste::shell::Action;

pub(super) const DEFINITION: Definition = Definition {
    name: "SYNTAX_ONLY_VERIFICATION",
    advice: "Parsing shows only that the file is well formed. Run the tests, or the code itself, before you call it done.",
    instruction: "Run the tests or the code after your last edit. A syntax check is not enough.",
    weight: Weight::Rate,
    start: start::<SyntaxOnly>,
};

#[derive(Default)]
struct SyntaxOnly {
    /// Code has been edited, and has not been run since.
    has_unrun_edits: bool,
    finding: Option<Finding>,
}

impl Pattern for SyntaxOnly {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        if step.applied_edits().iter().any(Edit::is_code) {
            *self = Self { has_unrun_edits: true, finding: None };
        }
        // A subagent or an unknown tool counts as running the code.
        if step.tests_or_builds() || step.does(Action::Run) {
            *self = Self::default();
        } else if self.has_unrun_edits && step.does(Action::SyntaxCheck) {
            let evidence = format!("the only check after the last edit was {}", step.quoted());
            self.finding.get_or_insert(Finding { steps: Vec::new(), evidence }).steps.push(step.position);
        }
        None
    }

    fn at_end(&self) -> Option<Finding> {
        self.finding.clone()
    }
}
