//! What a pass over a document remembers. A document's records have no offsets, so only the pass knows their order.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::turns::continues_turn;
use crate::model::{Digest, Ending, Role};
use crate::store::StepId;

pub(super) struct Document {
    /// The steps that come from this document, and its end markers, in the document's order.
    pub entries: Vec<DocumentItem>,
    /// For each turn, the first end marker after its last step.
    pub endings: BTreeMap<i64, Ending>,
    /// The turn of the previous step, unless another file overrides that step.
    turn: Option<i64>,
    /// Steps above this position were added by this pass.
    last_old_position: i64,
    previous_position: i64,
    is_reordered: bool,
    occurrences: HashMap<Digest, i64>,
}

#[derive(Clone, Copy)]
pub(super) enum DocumentItem {
    Step(StepId),
    Ending(Ending),
}

impl Document {
    pub fn new(last_old_position: i64) -> Self {
        Self {
            entries: Vec::new(),
            endings: BTreeMap::new(),
            turn: None,
            last_old_position,
            previous_position: 0,
            is_reordered: false,
            occurrences: HashMap::new(),
        }
    }

    /// Counts one more occurrence of a content key, and returns its number.
    pub fn count(&mut self, content: Digest) -> i64 {
        *self.occurrences.entry(content).and_modify(|count| *count += 1).or_insert(1)
    }

    pub fn add_step(&mut self, id: StepId, position: i64) {
        self.is_reordered |= position < std::mem::replace(&mut self.previous_position, position);
        self.entries.push(DocumentItem::Step(id));
    }

    /// Call for each step of the document.
    pub fn enter_turn(&mut self, turn: Option<i64>, role: Option<Role>) {
        if let Some(turn) = turn.filter(|_| continues_turn(role)) {
            self.endings.remove(&turn);
        }
        self.turn = turn;
    }

    pub fn add_ending(&mut self, ending: Ending) {
        if let Some(turn) = self.turn {
            self.endings.entry(turn).or_insert(ending);
        }
        self.entries.push(DocumentItem::Ending(ending));
    }

    /// Whether the document has its steps in another order than their positions.
    pub fn is_reordered(&self) -> bool {
        self.is_reordered
    }

    /// Puts a session's steps, given with their positions and in that order, into the document's order.
    ///
    /// Steps that the document lacks keep their places. A new step goes just before the next old one of the document.
    pub fn arrange(&self, steps: &[(StepId, i64)]) -> Vec<StepId> {
        let own = || {
            self.entries.iter().filter_map(|entry| if let DocumentItem::Step(id) = entry { Some(*id) } else { None })
        };
        let is_own: HashSet<_> = own().collect();
        let is_new: HashSet<_> =
            steps.iter().filter(|(_, position)| *position > self.last_old_position).map(|(id, _)| *id).collect();

        let mut seen = HashSet::new();
        let (mut own, mut arranged) = (own().filter(|id| seen.insert(*id)), Vec::with_capacity(steps.len()));
        for (id, _) in steps {
            if !is_own.contains(id) {
                arranged.push(*id);
            } else if !is_new.contains(id) {
                for next in own.by_ref() {
                    arranged.push(next);
                    if !is_new.contains(&next) {
                        break;
                    }
                }
            }
        }
        arranged.extend(own);
        arranged
    }
}
