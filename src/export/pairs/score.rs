//! A heuristic quality score for a turn. Keep the table in docs/reference/pairs.md in step with it.

use std::sync::LazyLock;

use regex::Regex;

use super::Format;
use super::context::Context;
use super::exchange::Exchange;
use super::later_events::LaterEvents;
use crate::analysis::waste::{Reaction, TestRun, concedes, opening, phrases};
use crate::model::{CallKind, CallStatus, Ending};
use crate::store::ToolCall;

/// Points are hundredths, so that a score equal to the threshold is never lost to rounding.
const BASE_POINTS: i32 = 50;
const GAP_POINTS: i32 = -45;
/// No bonus makes up for a gap.
const MAX_POINTS_WITH_GAP: i32 = 35;

/// In a report on work, one or two unknown names are usually suggestions. Without calls they come from memory.
const MIN_MISSING_NAMES: usize = 3;
const MAX_TOY_BYTES: usize = 600;
const MIN_MAIN_ANSWER_BYTES: usize = 500;

phrases! {
    CONTINUATION = r"(?i-u)^[[:punct:]\s]*(y|yes|yep|no|ok|okay|sure|go|go on|go ahead|continue|proceed|do it|retry|try again|thanks|\d{1,2})( please)?[[:punct:]\s]*$";
    TOY = r"(?xi-u) \b(reply|respond|answer)\s+(with\s+)?(exactly|just\b|only\b|the\s+(single\s+)?word|[\x22'`])
        | ^[[:punct:]\s]*(say|echo|sleep|count)\b | ^[[:punct:]\s]*(hi|hello|hey|test|ping|exit|quit|ls|pwd)[[:punct:]\s]*$ | ^[[:punct:]\s]*what\s+is\s+\d+ | ^/\w*$";
    ATTACHMENT = r"(?i-u)\[image\b|\.(png|jpe?g|gif|webp)\b";
    REFUSAL = r"(?i-u)^[[:punct:]\s]*((sorry|unfortunately|i'm sorry|i apologize),? (but )?)?i ?(can ?not|can't|could ?n[o']t|(was|am|'m) (unable|not able))\b";
}

#[derive(Default)]
pub(super) struct Score {
    reasons: Vec<(i32, String)>,
}

impl Score {
    pub fn of(exchange: &Exchange, later: &LaterEvents) -> Self {
        let mut score = Self::default();
        match exchange.ending {
            Ending::Completed => score.add(10, "the agent marked the turn complete"),
            Ending::Failed => score.add(-50, "the turn ended in an error"),
            // Some agents write no end marker, so a missing one does not affect the score.
            Ending::NextPrompt | Ending::Idle | Ending::Interrupted => {}
        }
        score.score_calls(&exchange.calls().collect::<Vec<_>>());
        score.score_later_events(exchange, later);
        score.score_text(exchange);
        score
    }

    /// Lowers the score for what the example lacks. It never raises it.
    pub fn add_gaps(&mut self, exchange: &Exchange, context: &Context, format: Format) {
        let earlier_reasons = self.reasons.len();
        let Context { names, missing_names, .. } = *context;
        let min_missing = if exchange.calls().next().is_some() { MIN_MISSING_NAMES } else { 1 };
        if missing_names >= min_missing && missing_names * 4 >= names {
            self.add(GAP_POINTS, format!("{missing_names} of the {names} names in the answer are not in the example"));
        }
        let main_answer_bytes = MIN_MAIN_ANSWER_BYTES.max(2 * exchange.answer.len());
        let has_earlier_answer = format == Format::Alpaca && exchange.remarks().any(|it| it.len() > main_answer_bytes);
        let gaps = [
            (context.omitted_calls > 0, "the work is too long to include whole"),
            (context.lacks_earlier_turn, "the turn that the prompt refers to is too long to include"),
            (context.edits_unseen_file, "it edits a file that it read in an earlier turn"),
            (exchange.follows_unfinished_work, "the prompt came in the middle of other work"),
            (exchange.answers_injected_text, "the answer follows injected text"),
            (has_earlier_answer, "the main answer came in an earlier message"),
            (ATTACHMENT.is_match(&opening(&exchange.prompt)), "the prompt refers to an image"),
        ];
        gaps.into_iter().filter(|(is_there, _)| *is_there).for_each(|(_, reason)| self.add(GAP_POINTS, reason));
        if self.reasons.len() > earlier_reasons && self.points() > MAX_POINTS_WITH_GAP {
            self.add(MAX_POINTS_WITH_GAP - self.points(), "no bonus makes up for a gap");
        }
    }

    pub fn value(&self) -> f64 {
        f64::from(self.points().clamp(0, 100)) / 100.0
    }

    pub fn reasons(&self) -> Vec<String> {
        let line = |(points, why): &(i32, String)| format!("{:+.2} {why}", f64::from(*points) / 1e2);
        self.reasons.iter().map(line).collect()
    }

    fn points(&self) -> i32 {
        BASE_POINTS + self.reasons.iter().map(|(points, _)| points).sum::<i32>()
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

    fn score_later_events(&mut self, exchange: &Exchange, later: &LaterEvents) {
        match exchange.next_prompt.as_deref().map(Reaction::of) {
            _ if later.was_undone(exchange) => self.add(-55, "its edits were taken out again"),
            Some(next) if next.objects() => self.add(-45, "the next prompt corrects it"),
            _ if exchange.next_reply.as_deref().is_some_and(concedes) => {
                self.add(-25, "the next answer admits a mistake")
            }
            Some(Reaction::Approves) => self.add(10, "the next prompt approves"),
            _ => {}
        }
        if later.was_committed(exchange) && !later.was_undone(exchange) {
            self.add(10, "its edits were committed");
        }
        let (wasted, calls) = (later.charged_calls(exchange), exchange.calls().count());
        if wasted > 0 {
            let points = (60 * wasted).div_ceil(calls.max(wasted)) as i32;
            self.add(-points, format!("{wasted} of {calls} calls were wasted"));
        }
    }

    fn score_text(&mut self, Exchange { prompt, answer, .. }: &Exchange) {
        if prompt.len() < MAX_TOY_BYTES && TOY.is_match(prompt) {
            self.add(-45, "the prompt only tries the agent out");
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
