//! A heuristic quality score for a turn. Keep the table in docs/pairs.md in step with it.

use std::sync::LazyLock;

use regex::Regex;

use super::exchange::Exchange;
use crate::analysis::waste::{Reaction, TestRun, opening, phrases};
use crate::model::{CallKind, CallStatus, Ending};
use crate::store::ToolCall;

/// Points are hundredths, so that a score equal to the threshold is never lost to rounding.
const BASE_POINTS: i32 = 50;

phrases! {
    CONTINUATION = r"(?i-u)^[[:punct:]\s]*(y|yes|yep|no|ok|okay|sure|go|go on|go ahead|continue|proceed|do it|retry|try again|thanks|\d{1,2})( please)?[[:punct:]\s]*$";
    REFUSAL = r"(?i-u)^[[:punct:]\s]*((sorry|unfortunately|i'm sorry|i apologize),? (but )?)?i ?(can ?not|can't|could ?n[o']t|(was|am|'m) (unable|not able))\b";
}

#[derive(Default)]
pub(super) struct Score {
    reasons: Vec<(i32, String)>,
}

impl Score {
    pub fn of(exchange: &Exchange) -> Self {
        let mut score = Self::default();
        match exchange.ending {
            Ending::Completed => score.add(10, "the agent marked the turn complete"),
            Ending::Failed => score.add(-50, "the turn ended in an error"),
            // Some agents write no end marker, so a missing one does not affect the score.
            Ending::NextPrompt | Ending::Idle | Ending::Interrupted => {}
        }
        score.score_calls(&exchange.calls().collect::<Vec<_>>());
        score.score_text(exchange);
        score
    }

    pub fn value(&self) -> f64 {
        let points = BASE_POINTS + self.reasons.iter().map(|(points, _)| points).sum::<i32>();
        f64::from(points.clamp(0, 100)) / 100.0
    }

    pub fn reasons(&self) -> Vec<String> {
        let line = |(points, why): &(i32, String)| format!("{:+.2} {why}", f64::from(*points) / 1e2);
        self.reasons.iter().map(line).collect()
    }

    fn add(&mut self, points: i32, reason: impl Into<String>) {
        self.reasons.push((points, reason.into()));
    }

    fn score_calls(&mut self, calls: &[&ToolCall]) {
        let runs: Vec<_> = calls.iter().map(|call| TestRun::of(call)).collect();
        match runs.iter().enumerate().rev().find_map(|(at, run)| Some((at, (*run)?))) {
            Some((_, TestRun::Failed)) => self.add(-30, "the last test run failed"),
            Some((at, TestRun::Passed)) if calls[at..].iter().all(|call| call.kind != CallKind::Edit) => {
                self.add(20, "tests passed, and nothing was edited afterwards");
            }
            _ => {}
        }
        // Failed test runs are not counted, since they are a normal part of the work.
        let failed = calls.iter().zip(runs).filter(|(call, run)| has_failed(call) && run.is_none()).count();
        if failed > 0 {
            let points = (30 * failed).div_ceil(calls.len()) as i32;
            self.add(-points, format!("{failed} of {} calls failed", calls.len()));
        }
    }

    fn score_text(&mut self, Exchange { prompt, answer, next_prompt, .. }: &Exchange) {
        match next_prompt.as_deref().map(Reaction::of) {
            Some(next) if next.objects() => self.add(-45, "the next prompt corrects it"),
            Some(Reaction::Approves) => self.add(10, "the next prompt approves"),
            _ => {}
        }
        if prompt.len() < 40 && CONTINUATION.is_match(prompt) {
            self.add(-25, "the prompt means nothing without the turn before");
        }
        if REFUSAL.is_match(&opening(answer)) {
            self.add(-25, "the answer gives up");
        }
        if answer.trim().chars().nth(19).is_none() {
            self.add(-10, "the answer is very short");
        }
    }
}

fn has_failed(call: &ToolCall) -> bool {
    matches!(call.status, CallStatus::Error | CallStatus::Denied | CallStatus::Cancelled)
}
