//! `[monitor]`: the thresholds for notes and alerts about waste.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::Deserialize;

use super::Seconds;
use crate::analysis::monitor::Limits;
use crate::analysis::waste::Rate;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct MonitorSettings {
    daemon: Option<bool>,
    interval: Option<Seconds>,
    note_rate: Option<Fraction>,
    alert_rate: Option<Fraction>,
    recent_alert_rate: Option<Fraction>,
    min_steps: Option<usize>,
    stuck_failures: Option<usize>,
    rising_checks: Option<NonZeroU32>,
    clean_checks: Option<NonZeroU32>,
    closed_after: Option<Seconds>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
struct Fraction(Rate);

impl TryFrom<f64> for Fraction {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        let fraction = (0.0..=1.0).contains(&number).then_some(Self(Rate(number)));
        fraction.ok_or("expected a fraction from 0 to 1, such as 0.15 for 15%")
    }
}

impl MonitorSettings {
    /// Whether the daemon judges every live session.
    pub fn in_daemon(&self) -> bool {
        self.daemon.unwrap_or(true)
    }

    pub fn limits(&self) -> Limits {
        let rate = |set: Option<Fraction>, usual| set.map_or(Rate(usual), |set| set.0);
        let alert_rate = rate(self.alert_rate, 0.15);
        Limits {
            interval: self.interval.map_or(Duration::from_mins(15), |set| set.0),
            note_rate: rate(self.note_rate, 0.05),
            alert_rate,
            recent_alert_rate: rate(self.recent_alert_rate, 2.0 * alert_rate.0),
            min_steps: self.min_steps.unwrap_or(20),
            stuck_failures: self.stuck_failures.unwrap_or(8),
            rising_checks: self.rising_checks.map_or(3, NonZeroU32::get),
            clean_checks: self.clean_checks.map_or(3, NonZeroU32::get),
            closed_after: self.closed_after.map_or(Duration::from_mins(10), |set| set.0),
        }
    }
}
