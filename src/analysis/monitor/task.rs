//! The daemon's waste monitor. It evaluates live sessions after commits, and writes only to raise an alert.

use std::collections::HashMap;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};

use super::evaluator::Evaluator;
use super::schedule::MIN_EVALUATION_GAP;
use super::{Alert, Level, Limits};
use crate::analysis::waste::{Rules, Tracker};
use crate::store::{CommitWaiter, Wake};
use crate::store::{Result, SessionId, Store};

/// Steps older than this on arrival are imported history, and raise no alert.
const MAX_LIVE_AGE: SignedDuration = SignedDuration::from_mins(10);
/// A session is dropped from memory after this long without a change, or once this many others are newer.
const IDLE_TIMEOUT: SignedDuration = SignedDuration::from_hours(1);
const MAX_SESSIONS: usize = 64;
/// How many of the latest messages and calls are read when a session is first seen.
const LOOK_BACK: u64 = 2000;

pub(crate) struct MonitorTask {
    rules: Rules,
    limits: Limits,
    started_at: Timestamp,
    /// The seq of the newest journal entry that has been evaluated.
    seen_seq: i64,
}

struct LiveSessions<'r> {
    task: &'r MonitorTask,
    store: &'r Store,
    seen_seq: i64,
    sessions: HashMap<SessionId, Followed<'r>>,
}

struct Followed<'r> {
    evaluator: Evaluator<'r>,
    changed_at: Timestamp,
    next_check: Timestamp,
    /// The session's last position when first seen. It identifies new steps that have no timestamp.
    first_position: u64,
}

impl MonitorTask {
    pub fn new(rules: Rules, limits: Limits) -> Self {
        Self { rules, limits, started_at: Timestamp::now(), seen_seq: 0 }
    }

    pub fn prepare(&mut self, store: &Store) -> anyhow::Result<()> {
        self.seen_seq = store.last_seq()?;
        Ok(())
    }

    pub fn run(self, store: Store, mut commits: CommitWaiter) -> anyhow::Result<()> {
        let mut live_sessions =
            LiveSessions { task: &self, store: &store, seen_seq: self.seen_seq, sessions: HashMap::new() };
        let (mut not_before, mut has_changes) = (Instant::now(), false);
        loop {
            let remaining_gap = not_before.saturating_duration_since(Instant::now());
            let idle_timeout = (!live_sessions.sessions.is_empty()).then_some(IDLE_TIMEOUT.unsigned_abs());
            if commits.wait(&store, if has_changes { Some(remaining_gap) } else { idle_timeout })? == Wake::Stop {
                return Ok(());
            }
            has_changes = Instant::now() < not_before;
            if has_changes {
                continue;
            }
            match live_sessions.evaluate_all(Timestamp::now()) {
                Ok(0) => continue,
                Ok(_) => {}
                Err(error) if error.is_fatal() => return Err(error.into()),
                Err(error) => {
                    tracing::warn!("the waste monitor: {error}; trying again");
                    has_changes = true;
                }
            }
            not_before = Instant::now() + MIN_EVALUATION_GAP;
        }
    }
}

impl<'r> LiveSessions<'r> {
    /// Returns how many sessions had changed.
    fn evaluate_all(&mut self, now: Timestamp) -> Result<usize> {
        let (store, followed) = (self.store, self.sessions.len());
        self.sessions.retain(|_, session| now.duration_since(session.changed_at) < IDLE_TIMEOUT);
        let last = store.last_seq()?;
        let live = store.live_sessions(self.seen_seq, self.task.started_at, now - MAX_LIVE_AGE)?;
        // An error in one session must not stop the others from being evaluated.
        let outcomes: Vec<_> = live.iter().map(|(session, id)| self.evaluate(*session, id, now)).collect();
        if self.sessions.len() != followed {
            store.release_memory()?;
        }
        outcomes.into_iter().collect::<Result<()>>()?;
        self.seen_seq = last;
        Ok(live.len())
    }

    fn evaluate(&mut self, session: SessionId, id: &str, now: Timestamp) -> Result<()> {
        let MonitorTask { rules, limits, .. } = self.task;
        let mut followed = match self.sessions.remove(&session) {
            Some(known) => Followed { changed_at: now, ..known },
            None => Followed {
                evaluator: Evaluator::new(id.to_owned(), Tracker::new(session, rules).looking_back(LOOK_BACK), *limits),
                changed_at: now,
                next_check: now,
                first_position: self.store.last_position(session)?,
            },
        };
        followed.evaluator.update(self.store)?;
        if now >= followed.next_check {
            followed.next_check = now + limits.interval;
            let check = followed.evaluator.check();
            if let (Level::Note, Some(top)) = (check.level, check.top_pattern) {
                tracing::info!("{id}: {} of {} steps were wasted, most by {top}", check.waste_rate, check.step_count);
            }
        }
        for alert in followed.evaluator.alerts() {
            let at = self.store.time_at(session, alert.cause)?;
            if at.map_or(alert.cause > followed.first_position, |at| at >= now - MAX_LIVE_AGE) {
                self.raise(session, id, &alert, now)?;
                followed.evaluator.mark_raised(&alert);
            }
        }
        self.keep(session, followed);
        Ok(())
    }

    fn raise(&self, session: SessionId, id: &str, alert: &Alert, now: Timestamp) -> Result<()> {
        if self.store.has_alerted(session, alert.episode)? {
            return Ok(());
        }
        let mut writer = self.store.write(now)?;
        if self.store.presence(session)?.is_some() {
            writer.alert(session, alert.episode, alert)?;
            writer.commit()?;
            // The log gets no transcript text, because `forget` does not erase the log.
            tracing::warn!("{id}: waste alert ({}); `wakelog waste` says why", <&str>::from(alert.reason));
        }
        Ok(())
    }

    fn keep(&mut self, session: SessionId, followed: Followed<'r>) {
        let oldest = self.sessions.iter().min_by_key(|(_, it)| it.changed_at).map(|(&oldest, _)| oldest);
        if let Some(oldest) = oldest.filter(|_| self.sessions.len() >= MAX_SESSIONS) {
            self.sessions.remove(&oldest);
        }
        self.sessions.insert(session, followed);
    }
}
