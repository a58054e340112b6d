//! A read shows only lines that are in the context already, from a read of another range or an earlier turn.

use std::collections::HashMap;

use super::{Definition, Event, Finding, Index, Pattern, Step, Weight, start};
use crate::analysis::waste::words::{file_name, quoted};

pub(super) const DEFINITION: Definition = Definition {
    name: "REREAD_IN_CONTEXT",
    advice: "You already have these lines. Work from them instead of reading them again.",
    instruction: "Do not read lines that are already in your context. Read one generous range, not several that overlap.",
    weight: Weight::Cost,
    start: start::<RereadInContext>,
};

const MIN_SHARE: f64 = 0.9;
/// A shorter read may be a quick look, to be sure of a text's exact form before editing it.
const LONG_READ_LINES: usize = 80;
/// Such a look is needless only if the text was shown this recently, in the same turn.
const RECENT_STEPS: usize = 15;

#[derive(Default)]
struct RereadInContext {
    next_index: Index,
    /// The first step after the latest compaction, and after the latest prompt.
    compacted: Index,
    prompted: Index,
    /// The first step after the latest edit of each file, by its name.
    edited: HashMap<String, Index>,
}

impl Pattern for RereadInContext {
    fn spans_turns(&self) -> bool {
        true
    }

    fn event(&mut self, event: &Event) -> Option<Finding> {
        match event {
            Event::Compaction => self.compacted = self.next_index,
            Event::Prompt(_) => self.prompted = self.next_index,
            _ => {}
        }
        None
    }

    fn step(&mut self, step: &Step) -> Option<Finding> {
        self.next_index = step.index + 1;
        // A read after an edit of the file, even a failed one, is justified.
        self.edited.extend(step.edits.iter().map(|edit| (file_name(&edit.path).to_owned(), self.next_index)));
        // `nl` adds the line numbers that an earlier read may have lacked.
        let name = step.read.as_ref().filter(|_| !step.target.starts_with("nl "))?;
        let mut from = self.compacted.max(self.edited.get(name).copied().unwrap_or_default());
        if step.sightings.lines() < LONG_READ_LINES {
            from = from.max(self.prompted).max(step.index.saturating_sub(RECENT_STEPS));
        }
        (step.sightings.share_in(from..step.index) >= MIN_SHARE && !step.sightings.has_changes())
            .then(|| Finding::at(step, format!("lines of {} were read again, unchanged", quoted(name))))
    }
}
