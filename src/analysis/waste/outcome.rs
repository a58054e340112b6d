//! Decides whether a call succeeded. Its stored status is not enough to tell.

use super::failure::{self, Failure};
use super::output;
use super::shell::{Action, Script};
use crate::model::{CallKind, CallStatus};
use crate::store::ToolCall;

pub(super) enum Outcome {
    Succeeded,
    Failed(Failure),
    Unknown,
}

impl Outcome {
    pub fn of(call: &ToolCall, script: &Script) -> Self {
        let result = call.result.as_deref().unwrap_or_default();
        let failed = || Self::Failed(Failure::of(result, call.exit_code));
        let is_exit_hidden = script.tests_or_builds() && (script.hides_exit || call.status == CallStatus::Unknown);
        let is_false_predicate = call.exit_code.is_none_or(|code| code == 1)
            && (script.ends_with_predicate && !script.tests_or_builds()
                || script.has_predicate && output::lines(result).next().is_none());
        let runs = call.kind == CallKind::Shell && (script.tests_or_builds() || script.actions.contains(&Action::Run));
        match call.status {
            CallStatus::Error if script.actions == [Action::Probe] || is_false_predicate => Self::Unknown,
            CallStatus::Error => failed(),
            _ if is_exit_hidden && failure::reports_failure(result) => failed(),
            _ if runs && failure::only_reports_missing(result) => failed(),
            _ if is_exit_hidden && !failure::reports_success(result) || output::is_unfinished(result) => Self::Unknown,
            CallStatus::Ok => Self::Succeeded,
            _ => Self::Unknown,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TestRun {
    Passed,
    Failed,
    Unclear,
}

impl TestRun {
    /// `None` if the call runs no tests.
    pub fn of(call: &ToolCall) -> Option<Self> {
        let script = Script::parse(call.target.as_deref().filter(|_| call.kind == CallKind::Shell)?);
        script.actions.contains(&Action::Test).then(|| match Outcome::of(call, &script) {
            Outcome::Failed(_) => Self::Failed,
            // Some agents report success for any command that ran.
            _ if call.result.as_deref().is_some_and(failure::reports_failure) => Self::Failed,
            Outcome::Succeeded => Self::Passed,
            Outcome::Unknown => Self::Unclear,
        })
    }
}
