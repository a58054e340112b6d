//! A command or module that is known to be missing is used again.

use std::collections::HashMap;

use super::{Definition, Finding, Index, Pattern, Step, Weight, start};
use crate::analysis::waste::shell::Action;
use crate::analysis::waste::words::file_name;

pub(super) const DEFINITION: Definition = Definition {
    name: "ENV_BLINDNESS",
    advice: "This is not installed here. Activate the project's environment, install it, or use what exists.",
    instruction: "Activate the project's environment first. If a command is missing, install it or use another.",
    weight: Weight::Rate,
    start: start::<EnvBlindness>,
};

#[derive(Default)]
struct EnvBlindness {
    /// For each missing name, the batch in which it was first reported.
    missing: HashMap<String, Index>,
}

impl Pattern for EnvBlindness {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        if step.does(Action::Install) {
            self.missing.clear();
        }
        for edit in step.applied_edits() {
            // The edit may have just created the missing module.
            self.missing.retain(|name, _| !edit.path.contains(file_name(&name.replace('.', "/"))));
        }
        let name = step.failure()?.missing.as_ref()?;
        let first = *self.missing.entry(name.clone()).or_insert(step.batch);
        (first != step.batch)
            .then(|| Finding::at(step, format!("`{name}` was missing again, with nothing installed in between")))
    }
}
