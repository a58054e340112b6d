//! One throwaway script after another rewrites a file, and a check keeps reporting errors in it.

use std::collections::BTreeMap;

use super::{Definition, Finding, Pattern, Step, Weight, start};
use crate::analysis::waste::outcome::Outcome;

pub(super) const DEFINITION: Definition = Definition {
    name: "SCRIPTED_EDIT_LOOP",
    advice: "Stop rewriting this file with scripts. Read it and the definition that it uses, then edit it directly.",
    instruction: "Edit files with the edit tool. If a `sed` or regex script misses once, read the file and do not write another.",
    weight: Weight::Rate,
    start: start::<ScriptedEditLoop>,
};

/// How many checks must report errors in the file, each after a new script.
const MIN_MISSES: u32 = 2;
/// Each step is compared with every file that is followed.
const MAX_FILES: usize = 64;

#[derive(Default)]
struct ScriptedEditLoop {
    files: BTreeMap<String, Attempts>,
}

#[derive(Default)]
struct Attempts {
    misses: u32,
    has_unchecked_script: bool,
    /// The steps about the file that are not yet charged.
    steps: Vec<u64>,
}

impl Pattern for ScriptedEditLoop {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        for name in &step.scripted {
            if self.files.len() < MAX_FILES || self.files.contains_key(name) {
                self.files.entry(name.clone()).or_default().has_unchecked_script = true;
            }
        }
        let is_check = step.tests_or_builds();
        if is_check && matches!(step.outcome, Outcome::Succeeded) {
            self.files.clear();
        }
        let errors = step.failure().filter(|_| is_check).and(step.result.as_deref()).unwrap_or_default();
        let mut finding = None;
        for (name, attempts) in &mut self.files {
            let is_blamed = errors.contains(name);
            if is_check || step.target.contains(name) {
                attempts.steps.push(step.position);
            }
            attempts.misses += u32::from(is_blamed && std::mem::take(&mut attempts.has_unchecked_script));
            if is_blamed && attempts.misses >= MIN_MISSES && finding.is_none() {
                let evidence =
                    format!("one script after another rewrote `{name}`, and checks kept finding errors in it");
                finding = Some(Finding { steps: std::mem::take(&mut attempts.steps), evidence });
            }
        }
        finding
    }
}
