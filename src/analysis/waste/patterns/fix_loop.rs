//! Fixes do not make a check pass: they leave the same error, or new ones in the edited file.

use super::{Definition, Finding, Pattern, Step, Weight, start};
use crate::analysis::waste::failure::Failure;
use crate::analysis::waste::words::file_name;

pub(super) const DEFINITION: Definition = Definition {
    name: "FIX_LOOP",
    advice: "You are fixing one message at a time. Read all the errors and the definitions that they name, then fix them together.",
    instruction: "When a check fails, read all its errors and the definitions that they name before you edit. Do not guess at an API.",
    weight: Weight::Cost,
    start: start::<FixLoop>,
};

const MIN_FAILED_FIXES: u32 = 2;

#[derive(Default)]
struct FixLoop {
    /// The latest check's failure, and the steps and the edited files since then.
    last: Option<Failure>,
    steps: Vec<u64>,
    edited: Vec<String>,
    failed_fixes: u32,
}

impl Pattern for FixLoop {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        self.steps.push(step.position);
        self.edited.extend(step.applied_edits().iter().map(|edit| file_name(&edit.path).to_owned()));
        if !step.tests_or_builds() || step.is_unfinished() || self.last.is_some() && self.edited.is_empty() {
            return None;
        }
        let before = std::mem::replace(self, Self { last: step.failure().cloned(), ..Self::default() });
        let (earlier, failure) = before.last.as_ref().zip(step.failure())?;
        let is_same = failure.signature == earlier.signature && failure.count >= earlier.count;
        let names_edited_file = |text: &str| before.edited.iter().any(|name| text.contains(name));
        if is_same || names_edited_file(step.result.as_deref().unwrap_or_default()) {
            self.failed_fixes = before.failed_fixes + 1;
        }
        // A first fix may fail for good reasons, unless it does not even compile or pass the linter.
        let is_careless = names_edited_file(failure.describe());
        let steps = if self.failed_fixes >= MIN_FAILED_FIXES {
            before.steps
        } else {
            vec![is_careless.then_some(step.position)?]
        };
        Some(Finding { steps, evidence: format!("a fix left a check failing: {}", failure.describe()) })
    }
}
