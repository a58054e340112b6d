//! Scores sessions for wasted effort, watches the scores of live ones, and traces lines and commits to sessions.

pub(crate) mod attribution;
mod error_lines;
pub(crate) mod monitor;
mod output;
pub(crate) mod waste;

pub(crate) use error_lines::error_lines;
