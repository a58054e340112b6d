//! Finds recurring errors: those that no pattern explains, and the one that an agent is stuck on.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::RECENT_STEPS;
use super::outcome::Outcome;
use super::step::{Index, Step};
use crate::model::Digest;

const MIN_OCCURRENCES: usize = 3;

/// One error, and the recent steps that failed with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unexplained {
    #[serde(skip)]
    pub signature: Digest,
    pub error: String,
    /// Positions in the session.
    pub steps: Vec<u64>,
}

struct FailedStep {
    index: Index,
    batch: Index,
    /// Identifies the check, or else the call.
    request: Digest,
    signature: Digest,
    error: String,
    needs_explaining: bool,
    /// The same request has succeeded since.
    is_resolved: bool,
}

/// The failures among the recent steps. Calls that were issued together count once for each error.
#[derive(Default)]
pub(super) struct Failures(VecDeque<FailedStep>);

impl Failures {
    pub fn record(&mut self, step: &Step) {
        self.0.retain(|seen| step.index - seen.index < RECENT_STEPS);
        let request = if step.tests_or_builds() { step.check_id } else { step.identity };
        if matches!(step.outcome, Outcome::Succeeded) {
            self.0.iter_mut().for_each(|seen| seen.is_resolved |= seen.request == request);
        }
        if let Some(failure) = step.failure()
            && !self.0.iter().any(|seen| (seen.batch, seen.signature) == (step.batch, failure.signature))
        {
            // A failing test that is run in several ways is ordinary debugging. Retrying a transient error is
            // correct, and BLIND_RETRY reports too many retries.
            let is_expected = step.tests_or_builds() || failure.is_transient && step.repeats.is_some();
            self.0.push_back(FailedStep {
                index: step.index,
                batch: step.batch,
                request,
                signature: failure.signature,
                error: failure.describe().to_owned(),
                needs_explaining: failure.line.is_some() && !is_expected,
                is_resolved: false,
            });
        }
    }

    pub fn unexplained(
        &self,
        is_explained: impl Fn(Index) -> bool,
        position: impl Fn(Index) -> u64,
    ) -> Vec<Unexplained> {
        let candidates = || self.0.iter().filter(|seen| seen.needs_explaining);
        let steps_with =
            |signature: Digest| candidates().filter(move |seen| seen.signature == signature).map(|seen| seen.index);
        let recurring = candidates().filter(|seen| {
            steps_with(seen.signature).next() == Some(seen.index)
                && steps_with(seen.signature).count() >= MIN_OCCURRENCES
                && !steps_with(seen.signature).any(&is_explained)
        });
        recurring.map(|first| first.with_steps(steps_with(first.signature).map(&position))).collect()
    }

    /// The error of the latest charged failure that is not resolved, with all its unresolved occurrences.
    pub fn stuck_on(&self, is_charged: impl Fn(Index) -> bool, position: impl Fn(Index) -> u64) -> Option<Unexplained> {
        let unresolved = || self.0.iter().filter(|seen| !seen.is_resolved);
        let latest = unresolved().rfind(|seen| is_charged(seen.index))?;
        let same = unresolved().filter(|seen| seen.signature == latest.signature);
        Some(latest.with_steps(same.map(|seen| position(seen.index))))
    }
}

impl FailedStep {
    fn with_steps(&self, steps: impl Iterator<Item = u64>) -> Unexplained {
        Unexplained { signature: self.signature, error: self.error.clone(), steps: steps.collect() }
    }
}
