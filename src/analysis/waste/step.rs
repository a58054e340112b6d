//! A finished tool call, in the form that patterns examine.

use jiff::{SignedDuration, Timestamp};

use super::authorship::Removal;
use super::edits::Edit;
use super::failure::Failure;
use super::outcome::Outcome;
use super::output;
use super::reads::Sightings;
use super::shell::Action;
use super::words::quoted;
use crate::model::{CallKind, Digest};

/// A repeat after a pause this long counts as waiting, not as busy polling.
const LONG_PAUSE: SignedDuration = SignedDuration::from_mins(1);

/// A step's index among the scored steps, from 0.
pub(super) type Index = usize;

pub(super) struct Step {
    pub index: Index,
    pub position: u64,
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
    /// What it took out of earlier edits.
    pub removals: Vec<Removal>,
    /// The paths whose uncommitted changes it throws away.
    pub restored: Vec<String>,
    /// The names of the files that it rewrites with a script.
    pub scripted: Vec<String>,
    /// The name of the file, if it only reads one.
    pub read: Option<String>,
    pub sightings: Sightings,
    /// What it looks for, if it is a single search.
    pub query: Option<String>,
    /// A pipe passes on only part of a check's output.
    pub is_filtered: bool,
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

    /// Whether the call returned before its command had ended.
    pub fn is_unfinished(&self) -> bool {
        self.failure().is_none() && self.result.as_deref().is_some_and(output::is_unfinished)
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
        quoted(if self.target.trim().is_empty() { &self.tool } else { &self.target })
    }

    pub fn may_change_state(&self) -> bool {
        self.actions.iter().any(|action| match action {
            Action::Edit | Action::Build => self.failure().is_none() || !self.applied_edits().is_empty(),
            Action::Install | Action::Commit | Action::Housekeeping | Action::Run => true,
            _ => false,
        })
    }
}
