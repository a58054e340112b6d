//! A response pays again for a context that had been cached. Token counts show this and steps do not, so the
//! findings are made when a score is priced.

use super::{Definition, Pattern, Weight, start};

pub(super) const DEFINITION: Definition = Definition {
    name: "CACHE_REBUILD",
    advice: "Before a long pause, write down the state of the work, so that a new session can go on from that.",
    instruction: "When a task is done, say so and suggest a new session: a long context is paid for again after each break.",
    weight: Weight::Cost,
    start: start::<CacheRebuild>,
};

#[derive(Default)]
struct CacheRebuild;

impl Pattern for CacheRebuild {}
