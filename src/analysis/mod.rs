//! Scores sessions for wasted effort, and watches the scores of live ones.

pub(crate) mod monitor;
pub(crate) mod waste;
