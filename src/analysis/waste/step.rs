//! A finished call, in the terms that patterns use.

use jiff::{SignedDuration, Timestamp};

use super::edits::Edit;
use super::failure::Failure;
use super::outcome::Outcome;
use super::shell::Action;
use crate::model::{CallKind, Digest};

/// How much of a command or path is quoted in a finding.
const QUOTED: usize = 120;
/// Asking this seldom is waiting, not spinning.
const PATIENT: SignedDuration = SignedDuration::from_mins(1);

/// A step's place among the steps, from 0.
pub(super) type Index = usize;

pub(super) struct Step {
    pub index: Index,
    pub at: Option<Timestamp>,
    /// Shared by the calls of one model response, none of which could learn from another.
    pub batch: Index,
    pub kind: CallKind,
    pub tool: String,
    /// The command, path, query or address; failing that, the whole input.
    pub target: String,
    /// The result, or the two ends of a long one.
    pub result: Option<String>,
    pub edits: Vec<Edit>,
    /// Tells which tests or build it runs.
    pub check: Digest,
    /// The same for calls that ask for the same thing.
    pub identity: Digest,
    pub outcome: Outcome,
    /// The last time that the same was asked, if nothing has changed since.
    pub repeats: Option<Earlier>,
    pub actions: Vec<Action>,
}

pub(super) struct Earlier {
    pub index: Index,
    /// Neither failed, and they gave the same output.
    pub gave_the_same: bool,
}

impl Step {
    pub fn does(&self, action: Action) -> bool {
        self.actions.contains(&action)
    }

    /// Whether it does something, and nothing but these.
    pub fn only(&self, actions: &[Action]) -> bool {
        !self.actions.is_empty() && self.actions.iter().all(|action| actions.contains(action))
    }

    pub fn checks(&self) -> bool {
        self.does(Action::Test) || self.does(Action::Build)
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.outcome {
            Outcome::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    pub fn is_long_after(&self, then: Option<Timestamp>) -> bool {
        then.zip(self.at).is_some_and(|(then, now)| now.duration_since(then) >= PATIENT)
    }

    /// The edits that took effect. A script that edits and then tries the code fails by that.
    pub fn changes(&self) -> &[Edit] {
        if self.failure().is_none() || self.checks() || self.does(Action::Run) { &self.edits } else { &[] }
    }

    /// Its target, short enough for a sentence.
    pub fn quoted(&self) -> String {
        let line = self.target.trim().lines().next().unwrap_or(&self.tool);
        let kept = &line[..line.floor_char_boundary(QUOTED)];
        format!("`{kept}{}`", if kept.len() < self.target.trim().len() { "…" } else { "" })
    }

    pub fn may_change_things(&self) -> bool {
        self.actions.iter().any(|action| match action {
            Action::Edit | Action::Build => self.failure().is_none() || !self.changes().is_empty(),
            Action::Install | Action::Commit | Action::Chore | Action::Run => true,
            _ => false,
        })
    }
}
