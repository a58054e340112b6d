//! A compaction dropped a file from the context, and the agent reads the same text again.

use super::{Definition, Event, Finding, Index, Pattern, Step, Weight, start};
use crate::analysis::waste::words::quoted;

pub(super) const DEFINITION: Definition = Definition {
    name: "REREAD_AFTER_COMPACTION",
    advice: "The context filled up in the middle of the task. Read only the parts of a file that you need.",
    instruction: "Read only the lines that you need, and give broad searches to a subagent, so that the context lasts through a task.",
    weight: Weight::Rate,
    start: start::<RereadAfterCompaction>,
};

/// Later reads belong to new work, which might have needed them anyway.
const MAX_STEPS_AFTER: usize = 30;
/// The rest may be new, since the agent has often edited the file.
const MIN_SHARE: f64 = 0.7;

#[derive(Default)]
struct RereadAfterCompaction {
    next_index: Index,
    /// The first step after the latest compaction.
    compacted: Index,
}

impl Pattern for RereadAfterCompaction {
    fn spans_turns(&self) -> bool {
        true
    }

    fn event(&mut self, event: &Event) -> Option<Finding> {
        if matches!(event, Event::Compaction) {
            self.compacted = self.next_index;
        }
        None
    }

    fn step(&mut self, step: &Step) -> Option<Finding> {
        self.next_index = step.index + 1;
        let name = step.read.as_deref().filter(|_| step.index - self.compacted < MAX_STEPS_AFTER)?;
        (step.sightings.share_in(0..self.compacted) >= MIN_SHARE)
            .then(|| Finding::at(step, format!("{} was read again after a compaction", quoted(name))))
    }
}
