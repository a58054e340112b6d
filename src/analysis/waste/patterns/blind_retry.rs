//! The same call fails the same way, with nothing changed in between.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{Definition, Finding, Index, Pattern, Step, Weight, start};
use crate::analysis::waste::shell::Action;
use crate::model::Digest;

pub(super) const DEFINITION: Definition = Definition {
    name: "BLIND_RETRY",
    advice: "Stop repeating this call. Read the error, and change something before you try again.",
    instruction: "Never repeat a failed command unchanged. Read the error, and change something first.",
    weight: Weight::Rate,
    start: start::<BlindRetry>,
};

/// Retries allowed after a timeout, a rate limit or a server that is still starting.
const TRANSIENT_RETRIES: u32 = 2;

#[derive(Default)]
struct BlindRetry {
    /// For each failing call: its error's signature, the number of retries, and the time of the last attempt.
    failing: HashMap<Digest, (Digest, u32, Option<Timestamp>)>,
    last_wait: Option<Index>,
}

impl Pattern for BlindRetry {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        if step.does(Action::Wait) {
            self.last_wait = Some(step.index);
        }
        let before = self.failing.remove(&step.identity);
        let failure = step.failure()?;
        // A retry after a wait and a long pause is not blind: some commands fail until other work finishes.
        let is_blind = |at| {
            step.repeats
                .as_ref()
                .is_some_and(|earlier| self.last_wait <= Some(earlier.index) || !step.is_long_after(at))
        };
        let retries = before
            .filter(|&(signature, _, at)| signature == failure.signature && is_blind(at))
            .map_or(0, |(_, retries, _)| retries + 1);
        self.failing.insert(step.identity, (failure.signature, retries, step.at));
        let allowed = if failure.is_transient { TRANSIENT_RETRIES } else { 0 };
        (retries > allowed).then(|| {
            Finding::at(step, format!("{} failed again with nothing changed: {}", step.quoted(), failure.describe()))
        })
    }
}
