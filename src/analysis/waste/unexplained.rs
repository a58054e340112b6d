//! Errors that keep coming back and that no pattern accounts for: the nearest that fixed rules
//! come to noticing a new pattern.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::RECENT;
use super::step::{Index, Step};
use crate::model::Digest;

const RECURRENCES: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unexplained {
    #[serde(skip)]
    pub signature: Digest,
    pub error: String,
    /// Positions in the session.
    pub steps: Vec<u64>,
}

struct FileState {
    index: Index,
    batch: Index,
    signature: Digest,
    error: String,
}

/// The failures among the recent steps.
#[derive(Default)]
pub(super) struct Failures(VecDeque<FileState>);

impl Failures {
    pub fn see(&mut self, step: &Step) {
        self.0.retain(|seen| step.index - seen.index < RECENT);
        // A failing test that is run in several ways is ordinary debugging.
        if let Some(failure) = step.failure().filter(|_| !step.checks())
            // Trying again is the right answer to a passing fault, and has a pattern if overdone.
            && !(failure.is_transient && step.repeats.is_some())
            && let Some(error) = failure.line.clone()
            && !self
                .0
                .iter()
                .any(|seen| (seen.batch, seen.signature) == (step.batch, failure.signature))
        {
            self.0.push_back(FileState { index: step.index, batch: step.batch, signature: failure.signature, error });
        }
    }

    pub fn unexplained(
        &self,
        is_explained: impl Fn(Index) -> bool,
        position: impl Fn(Index) -> u64,
    ) -> Vec<Unexplained> {
        let alike = |to: Digest| self.0.iter().filter(move |seen| seen.signature == to).map(|seen| seen.index);
        let recurring = self.0.iter().filter(|seen| {
            alike(seen.signature).next() == Some(seen.index)
                && alike(seen.signature).count() >= RECURRENCES
                && !alike(seen.signature).any(&is_explained)
        });
        recurring
            .map(|first| Unexplained {
                signature: first.signature,
                error: first.error.clone(),
                steps: alike(first.signature).map(&position).collect(),
            })
            .collect()
    }
}
