//! The monitor's thresholds, and the level that they give a score.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::analysis::waste::{Rate, Score};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// The time between scheduled checks.
    pub interval: Duration,
    pub note_rate: Rate,
    pub alert_rate: Rate,
    /// The threshold for the recent rate. A long session's overall rate moves too slowly to show a new problem.
    pub recent_alert_rate: Rate,
    /// The rate of a shorter session is not judged, since a single finding would swing it.
    pub min_steps: usize,
    /// How often one error must occur for such a session to count as stuck. 0 means never.
    pub stuck_failures: usize,
    pub rising_checks: u32,
    pub clean_checks: u32,
    pub closed_after: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Level {
    Quiet,
    Note,
    Alert,
}

impl Limits {
    pub fn level(&self, score: &Score) -> Level {
        self.level_after(score, score.step_count)
    }

    /// The level after the first `steps` steps.
    pub(super) fn level_after(&self, score: &Score, steps: usize) -> Level {
        let (whole, recent) = score.rates_after(steps);
        if steps < self.min_steps {
            Level::Quiet
        } else if whole > self.alert_rate || recent > self.recent_alert_rate {
            Level::Alert
        } else if self.is_low(whole) {
            Level::Quiet
        } else {
            Level::Note
        }
    }

    pub(super) fn is_low(&self, rate: Rate) -> bool {
        rate < self.note_rate || rate == Rate(0.0)
    }
}
