//! The result of scoring a session.

use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};

use super::patterns::{Rule, Weight};
use super::step::Index;
use super::{Cost, Unexplained};
use crate::query::usage::RebuildCause;

/// How many steps the recent rate covers.
pub(crate) const RECENT_STEPS: usize = 50;

const SPARKLINE_WIDTH: usize = 40;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A share of steps: a fraction in JSON, and a percentage for people.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Deserialize)]
pub(crate) struct Rate(pub f64);

impl Serialize for Rate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64((self.0 * 1e4).round() / 1e4)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.1}%", self.0 * 100.0)
    }
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub(crate) struct Score {
    pub step_count: usize,
    pub wasted_steps: usize,
    pub waste_rate: Rate,
    /// The rate over the last [`RECENT_STEPS`] steps.
    pub recent_rate: Rate,
    pub top_pattern: Option<String>,
    /// The patterns with findings: the weightiest first, then by number of steps, descending.
    pub patterns: Vec<PatternScore>,
    pub unexplained: Vec<Unexplained>,
    /// The error that the agent keeps meeting, if a pattern charges it and it is not resolved.
    #[serde(skip)]
    pub stuck_on: Option<Unexplained>,
    /// The agent has ended its last turn.
    #[serde(skip)]
    pub has_concluded: bool,
    #[serde(skip)]
    positions: Vec<u64>,
    /// The wasted steps, in ascending order.
    #[serde(skip)]
    charged: Vec<Index>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct PatternScore {
    pub name: String,
    /// Whether its steps count toward the rate.
    pub charged: bool,
    #[serde(skip)]
    pub weight: Weight,
    /// Positions in the session, as `show` numbers them.
    pub steps: Vec<u64>,
    pub advice: String,
    /// A standing rule that would prevent it.
    pub instruction: String,
    #[serde(flatten)]
    pub cost: Cost,
    pub findings: Vec<Evidence>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Evidence {
    pub evidence: String,
    pub steps: Vec<u64>,
    #[serde(flatten)]
    pub cost: Cost,
    /// The time of its first step. Like the cost, it is known once the score is priced.
    #[serde(skip)]
    pub at: Option<Timestamp>,
    /// The cause and the tokens, if the finding is a rebuilt cache.
    #[serde(skip)]
    pub rebuild: Option<(RebuildCause, u64)>,
}

impl Evidence {
    pub(super) fn new(evidence: String) -> Self {
        Self { evidence, steps: Vec::new(), cost: Cost::default(), at: None, rebuild: None }
    }
}

impl PatternScore {
    pub(super) fn new(rule: &Rule) -> Self {
        Self {
            name: rule.name.clone(),
            charged: rule.weight == Weight::Rate,
            weight: rule.weight,
            instruction: rule.instruction.clone(),
            steps: Vec::new(),
            advice: rule.advice.clone(),
            cost: Cost::default(),
            findings: Vec::new(),
        }
    }
}

impl Score {
    pub(super) fn new(
        positions: Vec<u64>,
        charged: Vec<Index>,
        mut patterns: Vec<PatternScore>,
        unexplained: Vec<Unexplained>,
    ) -> Self {
        patterns.retain(|pattern| !pattern.steps.is_empty());
        patterns.sort_by_key(|pattern| Reverse((pattern.weight, pattern.steps.len())));
        let mut score = Self {
            step_count: positions.len(),
            wasted_steps: charged.len(),
            top_pattern: patterns.first().filter(|top| top.charged).map(|top| top.name.clone()),
            patterns,
            unexplained,
            positions,
            charged,
            ..Self::default()
        };
        (score.waste_rate, score.recent_rate) = score.rates_after(score.step_count);
        score
    }

    /// The overall rate and the recent rate after the first `steps` steps.
    pub fn rates_after(&self, steps: usize) -> (Rate, Rate) {
        (self.rate(0..steps), self.rate(steps.saturating_sub(RECENT_STEPS)..steps))
    }

    /// The session position of step number `steps`, counted from 1. Returns 0 if `steps` is 0.
    pub fn position_after(&self, steps: usize) -> u64 {
        steps.checked_sub(1).map_or(0, |last| self.positions[last])
    }

    pub fn last_wasted(&self) -> Option<u64> {
        self.charged.last().map(|&index| self.positions[index])
    }

    /// One bar for each range of steps. The lowest bar means that the range has no waste.
    pub fn sparkline(&self) -> String {
        let steps_per_bar = self.step_count.div_ceil(SPARKLINE_WIDTH).max(2);
        let rates = (0..self.step_count)
            .step_by(steps_per_bar)
            .map(|from| self.rate(from..self.step_count.min(from + steps_per_bar)));
        rates.map(|rate| BARS[(rate.0 * (BARS.len() - 1) as f64).ceil() as usize]).collect()
    }

    fn rate(&self, steps: Range<Index>) -> Rate {
        let before = |end| self.charged.partition_point(|&index| index < end);
        Rate((before(steps.end) - before(steps.start)) as f64 / steps.len().max(1) as f64)
    }
}
