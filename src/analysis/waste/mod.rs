//! Scores a session for wasted effort, by fixed rules over its stored steps.
//!
//! `Tracker` reads rows and turns each tool call into a `Step`. `Scorer` passes the steps to every pattern.
//!
//! Scoring only reads the store. It calls no model, reads no clock and has no code for a particular agent.

mod authorship;
mod cost;
mod edits;
mod failure;
mod outcome;
mod patterns;
mod ranking;
mod reaction;
mod reads;
mod score;
mod scorer;
mod shell;
mod step;
mod steps;
mod tracker;
mod unexplained;
mod words;

use super::output;

pub(crate) use cost::{Cost, PricedScore};
pub(crate) use outcome::TestRun;
pub(crate) use patterns::{CORRECTED_WORK, CustomPattern, Rules, Weight};
pub(crate) use ranking::{RankedPattern, Ranking, ScoredSession};
pub(crate) use reaction::{Reaction, concedes, opening, phrases};
pub(crate) use score::{Evidence, PatternScore, RECENT_STEPS, Rate, Score};
pub(crate) use tracker::{Tracker, is_reminder, score};
pub(crate) use unexplained::Unexplained;

/// Parses a command and its output as scoring would.
#[cfg(any(fuzzing, test))]
pub(crate) fn classify_command(script: &str, result: &str) {
    shell::Script::parse(script);
    failure::Failure::of(result, None);
    failure::reports_failure(result);
}
