//! Turns one session's scores into checks and alerts. It reads no clock and writes nothing.

use std::collections::HashMap;

use super::event::{PatternShare, Reason};
use super::{Alert, Check, Level, Limits};
use crate::analysis::waste::{PatternScore, RECENT_STEPS, Rate, Score, Tracker, Unexplained};
use crate::model::{Digest, counted};
use crate::store::{Episode, Result, Store};

/// After this many steps under the threshold, exceeding it raises a new alert. A rate that hovers at the
/// threshold therefore alerts once.
const RESET_STEPS: usize = 10;

const ADD_A_PATTERN: &str = "If this is waste, add a pattern for it under [[waste.patterns]] in the settings.";

pub(super) struct Evaluator<'r> {
    session_id: String,
    limits: Limits,
    tracker: Tracker<'r>,
    score: Score,
    baseline: Option<Rate>,
    last_check: LastCheck,
    rise: Option<Rise>,
    /// For each alert topic, the session's position when it was last raised.
    raised: HashMap<Digest, u64>,
}

/// The score at the last check.
#[derive(Default)]
struct LastCheck {
    steps: usize,
    rate: Rate,
    found: HashMap<String, usize>,
}

/// A series of consecutive checks that each found a higher rate.
struct Rise {
    checks: u32,
    from: Rate,
    began_at: u64,
    /// The charged pattern that grew most in the latest of these checks.
    top_growing: Option<String>,
}

impl<'r> Evaluator<'r> {
    pub fn new(session_id: String, tracker: Tracker<'r>, limits: Limits) -> Self {
        Self {
            session_id,
            limits,
            tracker,
            score: Score::default(),
            baseline: None,
            last_check: LastCheck::default(),
            rise: None,
            raised: HashMap::new(),
        }
    }

    pub fn update(&mut self, store: &Store) -> Result<()> {
        self.score = self.tracker.update(store)?;
        Ok(())
    }

    pub fn score(&self) -> &Score {
        &self.score
    }

    pub fn has_unchecked_steps(&self) -> bool {
        self.score.step_count != self.last_check.steps
    }

    pub fn check(&mut self) -> Check {
        let (score, before) = (&self.score, std::mem::take(&mut self.last_check));
        let growth =
            |it: &PatternScore| it.steps.len().saturating_sub(before.found.get(&it.name).copied().unwrap_or(0));
        let emerging = score.patterns.iter().filter(|pattern| growth(pattern) > 0);
        // A check with no new steps says nothing about the trend.
        if self.baseline.is_some() && score.step_count != before.steps {
            let top_growing = emerging.clone().rev().filter(|it| it.charged).max_by_key(|it| growth(it));
            let top_growing = top_growing.map(|pattern| pattern.name.clone());
            let rise = self.rise.take().unwrap_or(Rise {
                checks: 0,
                from: before.rate,
                began_at: self.position(),
                top_growing: None,
            });
            self.rise =
                (score.waste_rate > before.rate).then_some(Rise { checks: rise.checks + 1, top_growing, ..rise });
        }
        self.last_check = LastCheck {
            steps: score.step_count,
            rate: score.waste_rate,
            found: score.patterns.iter().map(|it| (it.name.clone(), it.steps.len())).collect(),
        };
        Check {
            step_count: score.step_count,
            new_steps: score.step_count.saturating_sub(before.steps),
            waste_rate: score.waste_rate,
            recent_rate: score.recent_rate,
            change: Rate(score.waste_rate.0 - self.baseline.get_or_insert(score.waste_rate).0),
            top_pattern: score.top_pattern.clone(),
            emerging: emerging.map(|pattern| pattern.name.clone()).collect(),
            level: self.limits.level(score),
        }
    }

    /// The alerts whose conditions are met now and that are not yet marked as raised.
    pub fn alerts(&self) -> Vec<Alert> {
        let mut active = if self.score.step_count < self.limits.min_steps {
            Vec::from_iter(self.stuck())
        } else {
            let unexplained = self.score.unexplained.iter().map(|failure| self.unexplained(failure));
            self.high_rate().into_iter().chain(self.rising()).chain(unexplained).collect()
        };
        active.retain(|alert| self.raised.get(&alert.episode.topic).is_none_or(|&at| at < alert.episode.from));
        active
    }

    pub fn mark_raised(&mut self, alert: &Alert) {
        self.raised.insert(alert.episode.topic, alert.episode.to);
    }

    fn position(&self) -> u64 {
        self.score.position_after(self.score.step_count)
    }

    fn high_rate(&self) -> Option<Alert> {
        let (score, limits) = (&self.score, &self.limits);
        let is_over = |steps: &usize| limits.level_after(score, *steps) == Level::Alert;
        let mut crossed = Some(score.step_count).filter(is_over)?;
        while let Some(earlier) = (crossed.saturating_sub(RESET_STEPS)..crossed).find(is_over) {
            crossed = earlier;
        }
        // If the rate is high from the first step that was read, the alert may have been raised earlier.
        let may_predate_window = self.tracker.is_partial() && crossed <= limits.min_steps.max(RECENT_STEPS);
        let from = if may_predate_window { 0 } else { score.position_after(crossed) };

        let (rate, steps) = match score.waste_rate > limits.alert_rate {
            true => (score.waste_rate, counted(score.step_count as u64, "step")),
            false => (score.recent_rate, format!("the last {RECENT_STEPS} steps")),
        };
        let newest = score.patterns.iter().filter(|it| it.charged).max_by_key(|it| it.steps.last())?;
        let message = format!("{rate} of {steps} were wasted: {}", evidence(newest));
        Some(self.alert(Reason::HighRate, Digest::default(), from, message, newest.advice.clone()))
    }

    fn stuck(&self) -> Option<Alert> {
        let failure =
            self.score.stuck_on.as_ref().filter(|it| (1..=it.steps.len()).contains(&self.limits.stuck_failures))?;
        let charges = |it: &&PatternScore| it.charged && failure.steps.iter().any(|step| it.steps.contains(step));
        let advice = self.score.patterns.iter().find(charges)?.advice.clone();
        let message =
            format!("the agent is stuck: the same error came {} times: {}", failure.steps.len(), failure.error);
        Some(Alert {
            cause: failure.steps.last().copied().unwrap_or_default(),
            failure: Some(failure.clone()),
            ..self.alert(Reason::Stuck, failure.signature, 0, message, advice)
        })
    }

    fn rising(&self) -> Option<Alert> {
        let rise = self.rise.as_ref().filter(|rise| rise.checks >= self.limits.rising_checks)?;
        let top_growing = self.score.patterns.iter().find(|it| Some(&it.name) == rise.top_growing.as_ref())?;
        let message = format!(
            "waste rose on {} in a row, from {} to {}, led by {}",
            counted(rise.checks, "check"),
            rise.from,
            self.last_check.rate,
            top_growing.name
        );
        let advice = format!("{}. {}", evidence(top_growing).trim_end_matches('.'), top_growing.advice);
        (self.limits.level(&self.score) != Level::Quiet)
            .then(|| self.alert(Reason::Rising, Digest::default(), rise.began_at, message, advice))
    }

    fn unexplained(&self, failure: &Unexplained) -> Alert {
        let message =
            format!("the same error came {} times, and no pattern explains it: {}", failure.steps.len(), failure.error);
        Alert {
            cause: failure.steps.last().copied().unwrap_or_default(),
            failure: Some(failure.clone()),
            ..self.alert(Reason::UnexplainedFailure, failure.signature, 0, message, ADD_A_PATTERN.to_owned())
        }
    }

    fn alert(&self, reason: Reason, subject: Digest, from: u64, message: String, advice: String) -> Alert {
        let (score, topic) = (&self.score, subject.and(<&str>::from(reason)));
        let share = |it: &PatternScore| PatternShare {
            name: it.name.clone(),
            wasted_steps: it.steps.len(),
            evidence: evidence(it).to_owned(),
        };
        Alert {
            id: format!("{:016x}", topic.and(&self.session_id).and(from.to_le_bytes()).0),
            reason,
            message,
            advice,
            step_count: score.step_count,
            waste_rate: score.waste_rate,
            recent_rate: score.recent_rate,
            top_pattern: score.top_pattern.clone(),
            patterns: score.patterns.iter().filter(|it| it.charged).map(share).collect(),
            failure: None,
            episode: Episode { topic, from, to: self.position() },
            cause: score.last_wasted().unwrap_or_default(),
        }
    }
}

fn evidence(pattern: &PatternScore) -> &str {
    pattern.findings.last().map_or("", |latest| &latest.evidence)
}
