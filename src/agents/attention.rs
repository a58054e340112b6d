//! Recognises the calls and errors at which an agent stops for its person. Agents copy each other's wording, so
//! one list serves all.

use super::answer::is_question;
use crate::model::WaitReason;

const PLAN_TOOLS: [&str; 3] = ["ExitPlanMode", "exit_plan_mode", "plan_exit"];

const LIMIT_PHRASES: [&str; 9] = [
    "usage limit",
    "rate limit",
    "limit reached",
    "hit your",
    "quota",
    "resource exhausted",
    "too many requests",
    "out of extra usage",
    "credit balance",
];

/// Why a call of this tool waits, if only a person can give its result.
pub(super) fn awaited_by(tool: &str) -> Option<WaitReason> {
    if is_question(tool) { Some(WaitReason::Question) } else { PLAN_TOOLS.contains(&tool).then_some(WaitReason::Plan) }
}

/// Whether a provider's error says that a usage or rate limit was hit. A full context is no such limit.
pub(super) fn is_limit(error: &str) -> bool {
    let error = error.to_lowercase().replace('_', " ");
    LIMIT_PHRASES.iter().any(|phrase| error.contains(phrase)) && !error.contains("context limit")
}
