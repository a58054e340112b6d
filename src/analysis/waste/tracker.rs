//! Keeps a session's score up to date, by reading only the rows that are new.

use super::scorer::Scorer;
use super::steps::Steps;
use super::{Rules, Score};
use crate::model::{CallStatus, Ending, Role, StoredKey};
use crate::query::FullResults;
use crate::store::{Body, Result, SessionId, Store, TimedStep};

/// The most calls that are taken to have been issued together.
const PARALLEL_CALLS: u64 = 16;
/// With a limit on looking back, how many times that limit is held before starting afresh.
const HELD: u64 = 4;
const REMINDER: &str = "<system-reminder>";

/// The score of everything that a session holds now.
pub(crate) fn score(store: &Store, session: SessionId, rules: &Rules) -> Result<Score> {
    store.snapshot(|| Tracker::new(session, rules).read_to(store, store.last_position(session)?))
}

pub(crate) struct Tracker<'r> {
    session: SessionId,
    rules: &'r Rules,
    look_back: Option<u64>,
    /// The newest entry of the journal that has been taken into account.
    seen: i64,
    /// The positions up to this one were passed over.
    skipped: u64,
    /// The last row that was read.
    cursor: Option<(u64, StoredKey)>,
    turn: Option<u64>,
    /// The agent's last act was to write to the person.
    has_replied: bool,
    steps: Steps,
    scorer: Scorer<'r>,
}

impl<'r> Tracker<'r> {
    pub fn new(session: SessionId, rules: &'r Rules) -> Self {
        Self {
            session,
            rules,
            look_back: None,
            seen: 0,
            skipped: 0,
            cursor: None,
            turn: None,
            has_replied: false,
            steps: Steps::default(),
            scorer: Scorer::new(rules),
        }
    }

    /// Begins at most this many positions before the end, which bounds both work and memory.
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
            if !self.can_go_on(store, last)? {
                *self = Self {
                    look_back: self.look_back,
                    skipped: self.look_back.map_or(0, |positions| last.saturating_sub(positions)),
                    ..Self::new(self.session, self.rules)
                };
            }
            self.seen = store.last_seq()?;
            let score = self.settled(store, last).and_then(|last| self.read_to(store, last));
            // A row may have been half taken in, so the next update starts afresh.
            score.inspect_err(|_| self.cursor = None)
        })
    }

    /// Whether what has been read still stands: no call of it has changed, and nothing has moved.
    fn can_go_on(&self, store: &Store, last: u64) -> Result<bool> {
        let Some((position, key)) = self.cursor else { return Ok(false) };
        Ok(self.look_back.is_none_or(|positions| last.saturating_sub(self.skipped) <= positions * HELD)
            && store.key_at(self.session, position)? == Some(key)
            && !store.call_changed(self.session, self.seen, self.skipped + 1..=position)?)
    }

    /// Where to stop, so as not to pass a call whose result is about to come and then have to start again.
    fn settled(&self, store: &Store, last: u64) -> Result<u64> {
        let from = self.position().max(last.saturating_sub(PARALLEL_CALLS));
        let (mut settled, mut response) = (last, None);
        for TimedStep { step, timing, .. } in store.timed_steps(self.session, from + 1..=last)?.iter().rev() {
            match &step.body {
                Body::ToolCall(call) if *response.get_or_insert(timing.response) == timing.response => {
                    if call.status == CallStatus::Pending {
                        settled = step.position - 1;
                    }
                }
                _ => break,
            }
        }
        Ok(settled)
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
                if !row.step.inherited && !row.step.withdrawn {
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
        if step.turn != self.turn {
            self.scorer.begin_turn(self.has_concluded(store)?);
            self.steps.end_epoch();
            (self.turn, self.has_replied) = (step.turn, false);
        }
        match step.body {
            // A compaction's summary, a subagent's return or a hook's verdict; a reminder brings no news.
            Body::Message(message) if message.role == Role::System => {
                if !message.text.trim_start().starts_with(REMINDER) {
                    self.steps.end_epoch();
                }
            }
            Body::Message(message) => self.has_replied = message.role == Role::Assistant,
            Body::ToolCall(call) => {
                if matches!(call.status, CallStatus::Ok | CallStatus::Error | CallStatus::Unknown) {
                    self.scorer.step(&self.steps.next(call, timing, results)?, step.position);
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
