//! Keeps a session's score up to date, by reading only the rows that are new.

use super::patterns::Event;
use super::scorer::Scorer;
use super::steps::StepBuilder;
use super::{Rules, Score};
use crate::model::{CallStatus, Ending, Role, StoredKey};
use crate::query::FullResults;
use crate::store::{Body, Result, SessionId, Store, TimedStep};

/// The most calls that are assumed to have been issued together.
const MAX_PARALLEL_CALLS: u64 = 16;
/// The tracker starts again once it holds this many times its `look_back` limit.
const RESTART_FACTOR: u64 = 4;

/// Whether injected text is only a reminder, which tells the agent nothing new.
pub(crate) fn is_reminder(text: &str) -> bool {
    text.trim_start().starts_with("<system-reminder>")
}

/// Scores all of a session's stored steps.
pub(crate) fn score(store: &Store, session: SessionId, rules: &Rules) -> Result<Score> {
    store.snapshot(|| Tracker::new(session, rules).read_to(store, store.last_position(session)?))
}

pub(crate) struct Tracker<'r> {
    session: SessionId,
    rules: &'r Rules,
    look_back: Option<u64>,
    /// The seq of the newest journal entry at the last update.
    seen_seq: i64,
    /// Positions up to this one were skipped.
    skipped: u64,
    /// The last row that was read.
    cursor: Option<(u64, StoredKey)>,
    turn: Option<u64>,
    /// The agent's last step was a message to the user.
    has_replied: bool,
    steps: StepBuilder,
    scorer: Scorer<'r>,
}

impl<'r> Tracker<'r> {
    pub fn new(session: SessionId, rules: &'r Rules) -> Self {
        Self {
            session,
            rules,
            look_back: None,
            seen_seq: 0,
            skipped: 0,
            cursor: None,
            turn: None,
            has_replied: false,
            steps: StepBuilder::default(),
            scorer: Scorer::new(rules),
        }
    }

    /// Starts at most this many positions before the end, which bounds both work and memory.
    pub fn looking_back(self, positions: u64) -> Self {
        Self { look_back: Some(positions), ..self }
    }

    /// Whether the score leaves out the start of the session.
    pub fn is_partial(&self) -> bool {
        self.skipped > 0
    }

    pub fn update(&mut self, store: &Store) -> Result<Score> {
        store.snapshot(|| {
            let last = store.last_position(self.session)?;
            if !self.can_resume(store, last)? {
                *self = Self {
                    look_back: self.look_back,
                    skipped: self.look_back.map_or(0, |positions| last.saturating_sub(positions)),
                    ..Self::new(self.session, self.rules)
                };
            }
            self.seen_seq = store.last_seq()?;
            let score = self.readable_end(store, last).and_then(|last| self.read_to(store, last));
            // After an error a row may be half processed, so the next update starts again.
            score.inspect_err(|_| self.cursor = None)
        })
    }

    /// Whether the rows already read are still valid: no call has changed, and no row has moved.
    fn can_resume(&self, store: &Store, last: u64) -> Result<bool> {
        let Some((position, key)) = self.cursor else { return Ok(false) };
        Ok(self.look_back.is_none_or(|positions| last.saturating_sub(self.skipped) <= positions * RESTART_FACTOR)
            && store.key_at(self.session, position)? == Some(key)
            && !store.call_changed(self.session, self.seen_seq, self.skipped + 1..=position)?)
    }

    /// The last position to read. It stops before a pending call, whose result would force a restart.
    fn readable_end(&self, store: &Store, last: u64) -> Result<u64> {
        let from = self.position().max(last.saturating_sub(MAX_PARALLEL_CALLS));
        let (mut readable_end, mut response) = (last, None);
        for TimedStep { step, timing, .. } in store.timed_steps(self.session, from + 1..=last)?.iter().rev() {
            match &step.body {
                Body::ToolCall(call) if *response.get_or_insert(timing.response) == timing.response => {
                    if call.status == CallStatus::Pending {
                        readable_end = step.position - 1;
                    }
                }
                _ => break,
            }
        }
        Ok(readable_end)
    }

    fn position(&self) -> u64 {
        self.cursor.map_or(self.skipped, |(position, _)| position)
    }

    fn read_to(&mut self, store: &Store, last: u64) -> Result<Score> {
        let mut results = FullResults::new(store);
        while self.position() < last {
            let page = store.timed_steps(self.session, self.position() + 1..=last)?;
            if page.is_empty() {
                break;
            }
            for row in page {
                let cursor = (row.step.position, row.key);
                if !row.step.inherited {
                    self.read(row, store, &mut results)?;
                }
                self.cursor = Some(cursor);
            }
        }
        Ok(self.scorer.score(self.has_concluded(store)?))
    }

    fn read(
        &mut self,
        TimedStep { step, timing, .. }: TimedStep,
        store: &Store,
        results: &mut FullResults,
    ) -> Result<()> {
        if step.withdrawn {
            if matches!(step.body, Body::ToolCall(_)) {
                self.scorer.event(&Event::Undone(step.position));
            }
            return Ok(());
        }
        if step.turn != self.turn {
            self.scorer.begin_turn(self.has_concluded(store)?);
            self.steps.clear_history();
            (self.turn, self.has_replied) = (step.turn, false);
            if let Body::Message(prompt) = &step.body {
                self.scorer.event(&Event::Prompt(&prompt.text));
            }
        }
        match step.body {
            // A compaction summary, a subagent's result or a hook's output may change what the agent knows. A
            // reminder does not.
            Body::Message(message) if message.role == Role::System => {
                if !is_reminder(&message.text) {
                    self.steps.clear_history();
                }
                if message.is_compaction {
                    self.scorer.event(&Event::Compaction);
                }
            }
            Body::Message(message) => {
                self.has_replied = message.role == Role::Assistant;
                if self.has_replied {
                    self.scorer.event(&Event::Reply(&message.text));
                }
            }
            Body::ToolCall(call) => {
                match call.status {
                    CallStatus::Denied => self.scorer.event(&Event::Denied(step.position, &call)),
                    CallStatus::Cancelled => self.scorer.event(&Event::Cancelled(step.position)),
                    CallStatus::Pending => {}
                    _ => self.scorer.step(&self.steps.next(call, step.position, timing, results)?),
                }
                self.has_replied = false;
            }
        }
        Ok(())
    }

    /// Whether the agent itself ended the turn that is being read.
    fn has_concluded(&self, store: &Store) -> Result<bool> {
        Ok(match store.turn_ending(self.session, self.turn)? {
            Some(Ending::Completed) => true,
            Some(Ending::NextPrompt | Ending::Idle) => self.has_replied,
            Some(Ending::Interrupted | Ending::Failed) | None => false,
        })
    }
}
