//! What a timeline holds. These are stored as JSON, and printed as they are.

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
    /// Since the check before.
    pub new_steps: usize,
    pub waste_rate: Rate,
    pub recent_rate: Rate,
    /// The rate less that of the first check.
    pub change: Rate,
    pub top_pattern: Option<String>,
    /// The patterns that have found more since the check before.
    pub emerging: Vec<String>,
    pub level: Level,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Alert {
    /// The same whichever process raises it.
    pub id: String,
    pub reason: Reason,
    /// For a person.
    pub message: String,
    /// What to tell the agent, or for an unexplained failure what to do.
    pub advice: String,
    pub step_count: usize,
    pub waste_rate: Rate,
    pub recent_rate: Rate,
    pub top_pattern: Option<String>,
    pub patterns: Vec<Share>,
    pub failure: Option<Unexplained>,
    #[serde(skip)]
    pub(super) episode: Episode,
    /// The position of the newest step that it is about.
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
}

/// A pattern's part in the rate.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Share {
    pub name: String,
    pub wasted_steps: usize,
    /// Its latest finding.
    pub evidence: String,
}
