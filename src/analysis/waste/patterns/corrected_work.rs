//! The person undid the edits of a recent turn, or had the agent take them out.

use super::{Definition, Event, Finding, Index, Pattern, Step, Weight, start};
use crate::analysis::waste::authorship::Removal;
use crate::analysis::waste::reaction::{Reaction, concedes, splits_commits};
use crate::analysis::waste::words::{file_name, quoted};

pub(super) const DEFINITION: Definition = Definition {
    name: "CORRECTED_WORK",
    advice: "The person did not want this. Say what you plan to change, and wait for their answer if the request can be read in two ways.",
    instruction: "Before a change of design, or if a request can be read in two ways, state your plan in two sentences and wait.",
    weight: Weight::Rate,
    start: start::<CorrectedWork>,
};

/// How many turns back an objection is taken to reach. Any other prompt reaches one, since older work that is
/// replaced has usually served its purpose.
const OBJECTION_TURNS: usize = 2;
/// After an objection, this much of an edit must be taken out. Otherwise most of it must be.
const MIN_SHARE: f64 = 0.4;

#[derive(Default)]
struct CorrectedWork {
    /// The first step of each turn.
    turn_starts: Vec<Index>,
    next_index: Index,
    /// The positions of this turn's edits.
    edits: Vec<u64>,
    prompt: String,
    is_objection: bool,
    is_splitting_commits: bool,
}

impl Pattern for CorrectedWork {
    fn spans_turns(&self) -> bool {
        true
    }

    fn event(&mut self, event: &Event) -> Option<Finding> {
        match *event {
            Event::Prompt(text) => {
                let (reaction, edits) = (Reaction::of(text), std::mem::take(&mut self.edits));
                self.is_splitting_commits = splits_commits(text);
                self.turn_starts.push(self.next_index);
                (self.prompt, self.is_objection) = (quoted(text), reaction.objects());
                (reaction == Reaction::Undid)
                    .then(|| Finding { steps: edits, evidence: format!("the person undid the edits: {}", self.prompt) })
            }
            Event::Reply(text) if self.turn_starts.last() == Some(&self.next_index) => {
                self.is_objection |= concedes(text);
                None
            }
            _ => None,
        }
    }

    fn step(&mut self, step: &Step) -> Option<Finding> {
        self.next_index = step.index + 1;
        if !step.applied_edits().is_empty() {
            self.edits.push(step.position);
        }
        let (&this_turn, earlier) = self.turn_starts.split_last()?;
        let turns = if self.is_objection { OBJECTION_TURNS } else { usize::from(!self.is_splitting_commits) };
        let recent = *earlier.get(earlier.len().saturating_sub(turns))?..this_turn;
        let is_corrected = |it: &&Removal| it.is_discarded() || self.is_objection && it.share >= MIN_SHARE;
        let removals: Vec<_> =
            step.removals.iter().filter(|it| recent.contains(&it.index)).filter(is_corrected).collect();
        let evidence =
            format!("edits of `{}` were taken out after {}", file_name(&removals.first()?.path), self.prompt);
        Some(Finding::of_removals(step, &removals, evidence))
    }
}
