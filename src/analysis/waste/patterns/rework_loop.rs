//! A test or build keeps failing the same way, however the code is edited.

use std::collections::HashMap;

use super::{Definition, Finding, Pattern, Step, Weight, start};
use crate::model::Digest;

pub(super) const DEFINITION: Definition = Definition {
    name: "REWORK_LOOP",
    advice: "Your edits are not reaching this failure. Stop editing, find its cause, and say what it is before the next change.",
    instruction: "If a failure survives two fixes, stop editing and state its cause before the next change.",
    weight: Weight::Rate,
    start: start::<ReworkLoop>,
};

const MIN_RUNS: u32 = 3;

#[derive(Default)]
struct ReworkLoop {
    /// The positions of the edits.
    edits: Vec<u64>,
    failing: HashMap<Digest, Streak>,
}

struct Streak {
    signature: Digest,
    /// The error as it was first worded. Later runs differ in details such as their duration.
    error: String,
    failures: u64,
    /// How many runs failed this way, each after new edits.
    runs: u32,
    /// How many edits had been made by the last run.
    edits: usize,
}

impl Pattern for ReworkLoop {
    fn step(&mut self, step: &Step) -> Option<Finding> {
        if !step.applied_edits().is_empty() {
            self.edits.push(step.position);
        }
        if !step.tests_or_builds() || step.is_unfinished() {
            return None;
        }
        let before = self.failing.remove(&step.check_id);
        let failure = step.failure()?;
        // The same first error with fewer failures counts as progress.
        let before = before.filter(|it| it.signature == failure.signature && it.failures <= failure.count);
        let edits = before.as_ref().map_or(&[][..], |before| &self.edits[before.edits..]);
        let error = before.as_ref().map_or(failure.describe(), |before| &before.error).to_owned();
        let evidence = format!("{} still fails the same way after more edits: {error}", step.quoted());
        let runs = before.map_or(1, |before| before.runs + u32::from(!edits.is_empty()));
        let streak =
            Streak { signature: failure.signature, error, failures: failure.count, runs, edits: self.edits.len() };
        self.failing.insert(step.check_id, streak);
        (runs >= MIN_RUNS && !edits.is_empty()).then(|| Finding { steps: [edits, &[step.position]].concat(), evidence })
    }
}
