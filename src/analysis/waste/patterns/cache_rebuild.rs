//! A response pays again for a context that had been cached. Token counts show this and steps do not, so the
//! findings are made when a score is priced.

use super::{Definition, Pattern, Weight, start};
use crate::query::usage::RebuildCause;

pub(super) const DEFINITION: Definition = Definition {
    name: "CACHE_REBUILD",
    advice: "Before a long pause, write down the state of the work, so that a new session can go on from that.",
    instruction: "When a task is done, say so and suggest a new session: a long context is paid for again after each break.",
    weight: Weight::Cost,
    start: start::<CacheRebuild>,
};

/// The advice and the instruction for the cause that took the most tokens.
pub(in crate::analysis::waste) fn remedy(rebuilds: &[(RebuildCause, u64)]) -> (&'static str, &'static str) {
    let tokens = |cause: &RebuildCause| rebuilds.iter().filter(|it| it.0 == *cause).map(|it| it.1).sum::<u64>();
    match [RebuildCause::Unknown, RebuildCause::ModelChange, RebuildCause::Pause].into_iter().max_by_key(tokens) {
        Some(RebuildCause::Pause) => (DEFINITION.advice, DEFINITION.instruction),
        Some(RebuildCause::ModelChange) => (
            "Stay with this model, or write down the state of the work for a new session with the other one.",
            "Keep one model for a whole session, and give work for another to a subagent: each model has its own cache.",
        ),
        _ => (
            "The transcript does not show why the cache was lost. Keep the context small, so that a loss costs little.",
            "Keep the context small, and suggest a new session for each task: a cache can be lost for no visible reason.",
        ),
    }
}

#[derive(Default)]
struct CacheRebuild;

impl Pattern for CacheRebuild {}
