//! The monitor's state for one session. It never waits or reads a clock: the caller passes in the time.

use std::time::Duration;

use jiff::Timestamp;

use super::evaluator::Evaluator;
use super::schedule::{Evaluation, EvaluationSchedule, MIN_EVALUATION_GAP};
use super::{Check, Event, Level, Limits, StopReason, TimelineEvent};
use crate::analysis::waste::{Rules, Tracker};
use crate::store::{Presence, Result, Session, SessionId, Store};

#[derive(Clone, Copy)]
pub(crate) struct Now {
    /// The time since the monitor started.
    pub elapsed: Duration,
    pub timestamp: Timestamp,
}

pub(crate) struct SessionMonitor<'a> {
    pub(super) store: &'a Store,
    session: SessionId,
    limits: Limits,
    began_at: Timestamp,
    evaluator: Evaluator<'a>,
    schedule: EvaluationSchedule,
    last_prompt: u64,
    clean_checks: u32,
    /// An alert has been raised since the last check.
    has_alerted: bool,
    /// When the session counts as closed, unless it is written to before then.
    closes_at: Duration,
    /// Entries that are not yet stored in the archive.
    unsaved: Vec<TimelineEvent>,
}

impl<'a> SessionMonitor<'a> {
    pub fn new(
        store: &'a Store,
        session: &Session,
        rules: &'a Rules,
        limits: Limits,
        began_at: Timestamp,
    ) -> Result<Self> {
        Ok(Self {
            store,
            session: session.row,
            limits,
            began_at,
            evaluator: Evaluator::new(session.id.clone(), Tracker::new(session.row, rules), limits),
            schedule: EvaluationSchedule::every(limits.interval),
            last_prompt: store.last_position(session.row)?,
            clean_checks: 0,
            has_alerted: false,
            closes_at: Duration::MAX,
            unsaved: Vec::new(),
        })
    }

    /// Call this after each commit to the archive.
    pub(super) fn on_commit(&mut self) {
        self.schedule.on_commit();
    }

    pub(super) fn due_at(&self, now: Now) -> Duration {
        let retry = if self.unsaved.is_empty() { Duration::MAX } else { now.elapsed + MIN_EVALUATION_GAP };
        self.schedule.due_at().min(self.closes_at).min(retry)
    }

    /// Runs whatever is due, and returns a `StopReason` if the monitor should stop. Call `save` afterwards.
    pub(super) fn tick(&mut self, now: Now) -> Result<Option<StopReason>> {
        let store = self.store;
        store.snapshot(|| {
            let Some(presence) = store.presence(self.session)? else {
                return Ok(Some(StopReason::Forgotten));
            };
            let is_closed = self.is_closed(&presence, now);
            for (position, text) in store.prompts_after(self.session, self.last_prompt)? {
                self.last_prompt = position;
                self.record(now, Event::Prompt { position, text });
            }
            let due = self.schedule.start_if_due(now.elapsed);
            if due.is_some() || is_closed {
                self.evaluator.update(store)?;
                let is_check = due == Some(Evaluation::Check) || is_closed && self.evaluator.has_unchecked_steps();
                self.evaluate(is_check, now);
            }
            let is_clean = self.clean_checks >= self.limits.clean_checks;
            Ok(is_closed.then_some(StopReason::Closed).or(is_clean.then_some(StopReason::Clean)))
        })
    }

    fn is_closed(&mut self, presence: &Presence, now: Now) -> bool {
        let idle = presence.written_at.map(|written| now.timestamp.duration_since(written));
        let idle = idle.map_or(Duration::MAX, |idle| idle.try_into().unwrap_or_default());
        self.closes_at = now.elapsed + self.limits.closed_after.saturating_sub(idle);
        !presence.on_disk || idle >= self.limits.closed_after
    }

    fn evaluate(&mut self, is_check: bool, now: Now) {
        let check = is_check.then(|| self.evaluator.check());
        let alerts = self.evaluator.alerts();
        self.has_alerted |= !alerts.is_empty();
        if let Some(check) = check {
            self.count_clean_checks(&check);
            self.record(now, Event::Check(check));
        }
        for alert in alerts {
            self.evaluator.mark_raised(&alert);
            self.record(now, Event::Alert(alert));
        }
    }

    fn count_clean_checks(&mut self, check: &Check) {
        let is_low = check.level == Level::Quiet && self.limits.is_low(check.waste_rate);
        if std::mem::take(&mut self.has_alerted) || !is_low {
            self.clean_checks = 0;
        } else if check.new_steps > 0 || self.evaluator.score().has_concluded {
            // A check with no new steps counts only after the turn has ended, since the agent may be stuck.
            self.clean_checks += 1;
        }
    }

    pub(super) fn record(&mut self, now: Now, event: Event) {
        self.unsaved.push(TimelineEvent { at_ms: now.elapsed.as_millis() as u64, timestamp: now.timestamp, event });
    }

    /// Returns the entries that it stored. After a failure they are kept for the next attempt, except probe
    /// output, which is large and soon out of date.
    pub(super) fn save(&mut self, now: Now) -> Result<Vec<TimelineEvent>> {
        if !self.unsaved.is_empty() {
            self.write(now).inspect_err(|_| self.unsaved.retain(|it| !matches!(it.event, Event::Probe { .. })))?;
        }
        Ok(std::mem::take(&mut self.unsaved))
    }

    fn write(&mut self, now: Now) -> Result<()> {
        let mut writer = self.store.write(now.timestamp)?;
        // Checked under the write lock, so that no text is stored after a `forget`.
        if self.store.presence(self.session)?.is_none() {
            self.unsaved.clear();
        }
        for entry in &self.unsaved {
            writer.add_to_timeline(self.session, self.began_at, entry)?;
            if let Event::Alert(alert) = &entry.event {
                writer.alert(self.session, alert.episode, alert)?;
            }
        }
        writer.commit().map(drop)
    }
}

#[cfg(test)]
mod tests;
