//! A finished tool call, in the form that patterns examine.

use jiff::{SignedDuration, Timestamp};

use super::edits::Edit;
use super::failure::Failure;
use super::outcome::Outcome;
use super::shell::Action;
use crate::model::{CallKind, Digest};

/// How much of a command or path is quoted in a finding.
const MAX_QUOTED_BYTES: usize = 120;
/// A repeat after a pause this long counts as waiting, not as busy polling.
const LONG_PAUSE: SignedDuration = SignedDuration::from_mins(1);

/// A step's index among the scored steps, from 0.
pub(super) type Index = usize;

pub(super) struct Step {
    pub index: Index,
    pub at: Option<Timestamp>,
    /// Shared by the calls of one model response. None of those could see another's result.
    pub batch: Index,
    pub kind: CallKind,
    pub tool: String,
    /// The command, path, query or address, or else the whole input.
    pub target: String,
    /// The result, or the start and end of a long one.
    pub result: Option<String>,
    pub edits: Vec<Edit>,
    /// Identifies the tests or build that it runs.
    pub check_id: Digest,
    /// Equal for calls that make the same request.
    pub identity: Digest,
    pub outcome: Outcome,
    /// The previous identical call, if nothing has changed since.
    pub repeats: Option<EarlierCall>,
    pub actions: Vec<Action>,
}

pub(super) struct EarlierCall {
    pub index: Index,
    /// Both calls succeeded with the same output.
    pub has_same_output: bool,
}

impl Step {
    pub fn does(&self, action: Action) -> bool {
        self.actions.contains(&action)
    }

    /// Whether the step has at least one action, and all are among `actions`.
    pub fn does_only(&self, actions: &[Action]) -> bool {
        !self.actions.is_empty() && self.actions.iter().all(|action| actions.contains(action))
    }

    pub fn tests_or_builds(&self) -> bool {
        self.does(Action::Test) || self.does(Action::Build)
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.outcome {
            Outcome::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    pub fn is_long_after(&self, then: Option<Timestamp>) -> bool {
        then.zip(self.at).is_some_and(|(then, now)| now.duration_since(then) >= LONG_PAUSE)
    }

    /// The edits that took effect. If a script edits and then runs code, a failure is blamed on the run.
    pub fn applied_edits(&self) -> &[Edit] {
        if self.failure().is_none() || self.tests_or_builds() || self.does(Action::Run) { &self.edits } else { &[] }
    }

    /// The step's target in backticks, shortened to fit in a sentence.
    pub fn quoted(&self) -> String {
        let line = self.target.trim().lines().next().unwrap_or(&self.tool);
        let kept = &line[..line.floor_char_boundary(MAX_QUOTED_BYTES)];
        format!("`{kept}{}`", if kept.len() < self.target.trim().len() { "…" } else { "" })
    }

    pub fn may_change_state(&self) -> bool {
        self.actions.iter().any(|action| match action {
            Action::Edit | Action::Build => self.failure().is_none() || !self.applied_edits().is_empty(),
            Action::Install | Action::Commit | Action::Housekeeping | Action::Run => true,
            _ => false,
        })
    }
}
