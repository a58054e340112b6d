//! The same call fails the same way, with nothing changed in between.

use std::collections::HashMap;

use super::{Definition, Finding, Pattern, Step, start};
use crate::model::Digest;

pub(super) const DEFINITION: Definition = Definition {
    name: "BLIND_RETRY",
    advice: "Stop repeating this call. Read the error, and change something before you try again.",
    charged: true,
    start: start::<BlindRetry>,
};

/// For timeouts, rate limits and servers that are starting.
const TRANSIENT_RETRIES: u32 = 2;

#[derive(Default)]
struct BlindRetry {
    /// For each failing call, its error and how often that has come again.
    failing: HashMap<Digest, (Digest, u32)>,
}

impl Pattern for BlindRetry {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        let before = self.failing.remove(&step.identity);
        let failure = step.failure()?;
        let retries = before
            .filter(|&(signature, _)| signature == failure.signature && step.repeats.is_some())
            .map_or(0, |(_, retries)| retries + 1);
        self.failing.insert(step.identity, (failure.signature, retries));
        let allowed = if failure.is_transient { TRANSIENT_RETRIES } else { 0 };
        (retries > allowed).then(|| {
            Finding::at(
                step,
                format!(
                    "{} failed again with nothing changed: {}",
                    step.quoted(),
                    failure.describe()
                ),
            )
        })
    }
}
