//! A search finds nothing, and another one for the same name finds it.

use std::collections::VecDeque;

use super::{Definition, Finding, Index, Pattern, Step, Weight, start};
use crate::analysis::waste::output::found_nothing;
use crate::analysis::waste::words::quoted;

pub(super) const DEFINITION: Definition = Definition {
    name: "MISSED_SEARCH",
    advice: "Search for the bare name in the whole project first, and narrow it only if there are too many results.",
    instruction: "Search for a bare name across the whole project first, and add keywords, quotes or paths only to narrow the results.",
    weight: Weight::Cost,
    start: start::<MissedSearch>,
};

/// How many steps after a miss a search still counts as another try.
const MAX_GAP: usize = 3;
/// Shorter words are mostly keywords, such as `func` or `class`.
const MIN_NAME_BYTES: usize = 7;

#[derive(Default)]
struct MissedSearch {
    misses: VecDeque<Miss>,
}

struct Miss {
    index: Index,
    batch: Index,
    position: u64,
    /// The longest word of the query.
    name: String,
}

impl Pattern for MissedSearch {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        // An edit may have added the name.
        self.misses.retain(|miss| step.index - miss.index <= MAX_GAP && step.edits.is_empty());
        let (query, result) = step.query.as_deref().zip(step.result.as_deref()).filter(|_| step.failure().is_none())?;
        if found_nothing(result) {
            let name = names(query).max_by_key(|name| name.len())?.to_owned();
            self.misses.push_back(Miss { index: step.index, batch: step.batch, position: step.position, name });
            return None;
        }
        let is_found = |miss: &Miss| miss.batch != step.batch && names(query).any(|name| name == miss.name);
        let (found, rest): (VecDeque<_>, _) = self.misses.drain(..).partition(is_found);
        self.misses = rest;
        let evidence = format!("a search for {} found nothing, and a later one found it", quoted(&found.front()?.name));
        Some(Finding { steps: found.iter().map(|miss| miss.position).collect(), evidence })
    }
}

fn names(query: &str) -> impl Iterator<Item = &str> {
    query.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.len() >= MIN_NAME_BYTES)
}
