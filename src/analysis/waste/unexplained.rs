//! Finds recurring errors that no pattern explains. They may point to a pattern that is missing.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::RECENT_STEPS;
use super::step::{Index, Step};
use crate::model::Digest;

const MIN_OCCURRENCES: usize = 3;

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
    signature: Digest,
    error: String,
}

/// The failures among the recent steps.
#[derive(Default)]
pub(super) struct Failures(VecDeque<FailedStep>);

impl Failures {
    pub fn record(&mut self, step: &Step) {
        self.0.retain(|seen| step.index - seen.index < RECENT_STEPS);
        // A failing test that is run in several ways is ordinary debugging.
        if let Some(failure) = step.failure().filter(|_| !step.tests_or_builds())
            // Retrying a transient error is correct, and BLIND_RETRY reports too many retries.
            && !(failure.is_transient && step.repeats.is_some())
            && let Some(error) = failure.line.clone()
            && !self
                .0
                .iter()
                .any(|seen| (seen.batch, seen.signature) == (step.batch, failure.signature))
        {
            self.0.push_back(FailedStep { index: step.index, batch: step.batch, signature: failure.signature, error });
        }
    }

    pub fn unexplained(
        &self,
        is_explained: impl Fn(Index) -> bool,
        position: impl Fn(Index) -> u64,
    ) -> Vec<Unexplained> {
        let steps_with =
            |signature: Digest| self.0.iter().filter(move |seen| seen.signature == signature).map(|seen| seen.index);
        let recurring = self.0.iter().filter(|seen| {
            steps_with(seen.signature).next() == Some(seen.index)
                && steps_with(seen.signature).count() >= MIN_OCCURRENCES
                && !steps_with(seen.signature).any(&is_explained)
        });
        recurring
            .map(|first| Unexplained {
                signature: first.signature,
                error: first.error.clone(),
                steps: steps_with(first.signature).map(&position).collect(),
            })
            .collect()
    }
}
