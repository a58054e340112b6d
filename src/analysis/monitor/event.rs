//! The events of a timeline. They are stored and printed as the same JSON.

use serde::{Deserialize, Serialize};

use super::Level;
use crate::analysis::waste::{Rate, Unexplained};
use crate::store::{Episode, TimelineEntry};

pub(crate) type TimelineEvent = TimelineEntry<Event>;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Event {
    Prompt { position: u64, text: String },
    Check(Check),
    Probe { output: String, truncated: bool },
    Alert(Alert),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Check {
    pub step_count: usize,
    /// Steps added since the previous check.
    pub new_steps: usize,
    pub waste_rate: Rate,
    pub recent_rate: Rate,
    /// The rate minus that of the first check.
    pub change: Rate,
    pub top_pattern: Option<String>,
    /// The patterns with new findings since the previous check.
    pub emerging: Vec<String>,
    pub level: Level,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Alert {
    /// Deterministic, so every process gives the same alert the same id.
    pub id: String,
    pub reason: Reason,
    /// The text shown to the user.
    pub message: String,
    /// What to tell the agent. For an unexplained failure, what the user can do.
    pub advice: String,
    pub step_count: usize,
    pub waste_rate: Rate,
    pub recent_rate: Rate,
    pub top_pattern: Option<String>,
    pub patterns: Vec<PatternShare>,
    pub failure: Option<Unexplained>,
    #[serde(skip)]
    pub(super) episode: Episode,
    /// The position of the newest step that caused the alert.
    #[serde(skip)]
    pub(super) cause: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Reason {
    HighRate,
    Rising,
    UnexplainedFailure,
    Stuck,
}

/// One pattern's contribution to the rate.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct PatternShare {
    pub name: String,
    pub wasted_steps: usize,
    /// Its latest finding.
    pub evidence: String,
}
