//! Scores a session for wasted effort, by fixed rules over its stored steps.
//!
//! The tracker reads rows and makes a step of each call; the scorer shows the steps to every pattern.
//!
//! It only reads, calls no model, and knows no clock and no agent by name.

mod edits;
mod failure;
mod outcome;
mod output;
mod patterns;
mod score;
mod scorer;
mod shell;
mod step;
mod steps;
mod tracker;
mod unexplained;
mod words;

pub(crate) use outcome::TestRun;
pub(crate) use patterns::{CustomPattern, Rules};
pub(crate) use score::{PatternScore, RECENT, Rate, Score};
pub(crate) use tracker::{Tracker, score};
pub(crate) use unexplained::Unexplained;
