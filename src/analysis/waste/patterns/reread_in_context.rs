//! A read shows only lines that are in the context already, from a read of another range or an earlier turn.

use std::collections::HashMap;

use super::{Definition, Event, Finding, Index, Pattern, Step, Weight, start};
use crate::analysis::waste::shell::Action;
use crate::analysis::waste::words::{file_name, quoted};

pub(super) const DEFINITION: Definition = Definition {
    name: "REREAD_IN_CONTEXT",
    advice: "You already have these lines. Work from them instead of reading them again.",
    instruction: "Do not read lines that are already in your context. Read one generous range, not several that overlap.",
    // Too many of its findings are justified for it to count.
    weight: Weight::Advice,
    start: start::<RereadInContext>,
};

const MIN_SHARE: f64 = 0.9;
/// A shorter read is a quick look, to be sure of a text's exact form before editing it.
const MIN_LINES: usize = 25;

const TREE_CHANGES: [&str; 7] = ["checkout", "switch", "pull", "merge", "rebase", "reset", "stash"];

#[derive(Default)]
struct RereadInContext {
    next_index: Index,
    /// The first step after the latest compaction or change of the work tree, such as a checkout.
    stale_before: Index,
    /// For each edited file, by its name, the first step that can have shown its present text.
    edited: HashMap<String, Index>,
}

impl Pattern for RereadInContext {
    fn spans_turns(&self) -> bool {
        true
    }

    fn gives_way(&self) -> bool {
        true
    }

    fn event(&mut self, event: &Event) -> Option<Finding> {
        if matches!(event, Event::Compaction) {
            self.stale_before = self.next_index;
        }
        None
    }

    fn step(&mut self, step: &Step) -> Option<Finding> {
        self.next_index = step.index + 1;
        if step.does(Action::Housekeeping) && TREE_CHANGES.iter().any(|it| step.target.contains(it)) {
            self.stale_before = self.next_index;
        }
        // A read after an edit of the file, even a failed one, is justified, unless the agent wrote all of it.
        for edit in &step.edits {
            let is_known = edit.is_whole && step.failure().is_none();
            self.edited.insert(file_name(&edit.path).to_owned(), if is_known { step.index } else { self.next_index });
        }
        // `nl` adds the line numbers that an earlier read may have lacked.
        let name =
            step.read.as_ref().filter(|_| step.sightings.lines() >= MIN_LINES && !step.target.starts_with("nl "))?;
        let from = self.stale_before.max(self.edited.get(name).copied().unwrap_or_default());
        (step.sightings.share_in(from..step.index) >= MIN_SHARE && !step.sightings.has_changes()).then(|| {
            Finding::at(step, format!("lines of {} were read although they were in the context", quoted(name)))
        })
    }
}
