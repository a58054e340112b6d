//! Whether a call did what it was meant to, which its status alone does not say.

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
        let is_hidden = script.checks() && (script.hides_exit || call.status == CallStatus::Unknown);
        let answered_no = call.exit_code.is_none_or(|code| code == 1)
            && (script.ends_with_question && !script.checks()
                || script.has_question && output::lines(result).next().is_none());
        let runs = call.kind == CallKind::Shell && (script.checks() || script.actions.contains(&Action::Run));
        match call.status {
            CallStatus::Error if script.actions == [Action::Probe] || answered_no => Self::Unknown,
            CallStatus::Error => failed(),
            _ if is_hidden && failure::reports_failure(result) => failed(),
            _ if runs && failure::only_reports_missing(result) => failed(),
            _ if is_hidden && !failure::reports_success(result) || output::is_unfinished(result) => Self::Unknown,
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
            // Some agents call any command that ran a success.
            _ if call.result.as_deref().is_some_and(failure::reports_failure) => Self::Failed,
            Outcome::Succeeded => Self::Passed,
            Outcome::Unknown => Self::Unclear,
        })
    }
}
