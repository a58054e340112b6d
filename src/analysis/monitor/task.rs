//! The daemon's lookout: judges every live session as its steps land, and commits only to alert.

use std::collections::HashMap;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};

use super::cadence::JUDGING_GAP;
use super::judge::Judge;
use super::{Alert, Level, Limits};
use crate::analysis::waste::{Rules, Tracker};
use crate::store::{CommitWaiter, Wake};
use crate::store::{Result, SessionId, Store};

/// A step that is older than this when it arrives is history.
const FRESH: SignedDuration = SignedDuration::from_mins(10);
/// A session is let go after this long without a change, or once this many others are newer.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(1);
const KEPT_SESSIONS: usize = 64;
/// How many messages and calls are read of a session that is already long when first seen.
const LOOK_BACK: u64 = 2000;

pub(crate) struct MonitorTask {
    rules: Rules,
    limits: Limits,
    started_at: Timestamp,
    /// The newest entry of the journal that has been judged.
    seen: i64,
}

struct Round<'r> {
    lookout: &'r MonitorTask,
    store: &'r Store,
    seen: i64,
    sessions: HashMap<SessionId, Followed<'r>>,
}

struct Followed<'r> {
    judge: Judge<'r>,
    changed_at: Timestamp,
    next_check: Timestamp,
    /// Where the session stood when first seen, to tell new steps where they have no times.
    first_position: u64,
}

impl MonitorTask {
    pub fn new(rules: Rules, limits: Limits) -> Self {
        Self { rules, limits, started_at: Timestamp::now(), seen: 0 }
    }

    pub fn prepare(&mut self, store: &Store) -> anyhow::Result<()> {
        self.seen = store.last_seq()?;
        Ok(())
    }

    pub fn run(self, store: Store, mut commits: CommitWaiter) -> anyhow::Result<()> {
        let mut round = Round { lookout: &self, store: &store, seen: self.seen, sessions: HashMap::new() };
        let (mut not_before, mut has_news) = (Instant::now(), false);
        loop {
            let rest = not_before.saturating_duration_since(Instant::now());
            let tidy = (!round.sessions.is_empty()).then_some(KEPT_FOR.unsigned_abs());
            if commits.wait(&store, if has_news { Some(rest) } else { tidy })? == Wake::Stop {
                return Ok(());
            }
            has_news = Instant::now() < not_before;
            if has_news {
                continue;
            }
            match round.judge_all(Timestamp::now()) {
                Ok(0) => continue,
                Ok(_) => {}
                Err(error) if error.is_fatal() => return Err(error.into()),
                Err(error) => {
                    tracing::warn!("the waste monitor: {error}; trying again");
                    has_news = true;
                }
            }
            not_before = Instant::now() + JUDGING_GAP;
        }
    }
}

impl<'r> Round<'r> {
    /// Returns how many sessions had news.
    fn judge_all(&mut self, now: Timestamp) -> Result<usize> {
        let (store, followed) = (self.store, self.sessions.len());
        self.sessions.retain(|_, session| now.duration_since(session.changed_at) < KEPT_FOR);
        let last = store.last_seq()?;
        let live = store.live_sessions(self.seen, self.lookout.started_at, now - FRESH)?;
        // One session that cannot be judged must not keep the others from it.
        let outcomes: Vec<_> = live.iter().map(|(session, id)| self.judge(*session, id, now)).collect();
        if self.sessions.len() != followed {
            store.release_memory()?;
        }
        outcomes.into_iter().collect::<Result<()>>()?;
        self.seen = last;
        Ok(live.len())
    }

    fn judge(&mut self, session: SessionId, id: &str, now: Timestamp) -> Result<()> {
        let MonitorTask { rules, limits, .. } = self.lookout;
        // The row of a forgotten session may have gone to this one.
        let known = self.sessions.remove(&session).filter(|known| known.judge.session_id == id);
        let mut followed = match known {
            Some(known) => Followed { changed_at: now, ..known },
            None => Followed {
                judge: Judge::new(id.to_owned(), Tracker::new(session, rules).looking_back(LOOK_BACK), *limits),
                changed_at: now,
                next_check: now,
                first_position: self.store.last_position(session)?,
            },
        };
        followed.judge.update(self.store)?;
        if now >= followed.next_check {
            followed.next_check = now + limits.interval;
            let check = followed.judge.check();
            if let (Level::Note, Some(top)) = (check.level, check.top_pattern) {
                tracing::info!("{id}: {} of {} steps were wasted, most by {top}", check.waste_rate, check.step_count);
            }
        }
        for alert in followed.judge.alerts() {
            let at = self.store.time_at(session, alert.cause)?;
            if at.map_or(alert.cause > followed.first_position, |at| at >= now - FRESH) {
                self.raise(session, id, &alert, now)?;
                followed.judge.mark_raised(&alert);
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
        if self.store.presence(session, id)?.is_some() {
            writer.alert(session, alert.episode, alert)?;
            writer.commit()?;
            // The log may outlive a `forget`, so it gets none of the transcript's text.
            tracing::warn!("{id}: waste alert ({}); `wakelog waste` says why", <&str>::from(alert.reason));
        }
        Ok(())
    }

    fn keep(&mut self, session: SessionId, followed: Followed<'r>) {
        let oldest = self.sessions.iter().min_by_key(|(_, it)| it.changed_at).map(|(&oldest, _)| oldest);
        if let Some(oldest) = oldest.filter(|_| self.sessions.len() >= KEPT_SESSIONS) {
            self.sessions.remove(&oldest);
        }
        self.sessions.insert(session, followed);
    }
}
