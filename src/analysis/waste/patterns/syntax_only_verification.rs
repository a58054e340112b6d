//! A turn ends with code that has been parsed and never run.

use super::{Definition, Finding, Pattern, Step, start};
use crate::analysis::waste::edits::Edit;
use crate::analysis::waste::shell::Action;

pub(super) const DEFINITION: Definition = Definition {
    name: "SYNTAX_ONLY_VERIFICATION",
    advice: "Parsing shows only that the file is well formed. Run the tests, or the code itself, before you call it done.",
    charged: true,
    start: start::<SyntaxOnly>,
};

#[derive(Default)]
struct SyntaxOnly {
    /// Code has been edited, and nothing has tried it since.
    is_untried: bool,
    checks: Option<Finding>,
}

impl Pattern for SyntaxOnly {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        if step.changes().iter().any(Edit::is_code) {
            *self = Self { is_untried: true, checks: None };
        }
        // A subagent, or a tool that we do not know, counts as running it.
        if step.checks() || step.does(Action::Run) {
            *self = Self::default();
        } else if self.is_untried && step.does(Action::SyntaxCheck) {
            let evidence = format!("the only check after the last edit was {}", step.quoted());
            self.checks.get_or_insert(Finding { steps: Vec::new(), evidence }).steps.push(step.index);
        }
        None
    }

    fn at_end(&self) -> Option<Finding> {
        self.checks.clone()
    }
}
