//! The monitor of one session. It neither waits nor reads a clock: each turn is told the time.

use std::time::Duration;

use jiff::Timestamp;

use super::cadence::{JUDGING_GAP, Look, Looks};
use super::judge::Judge;
use super::{Check, Ending, Event, Level, Limits, TimelineEvent};
use crate::analysis::waste::{Rules, Tracker};
use crate::store::{Presence, Result, Session, SessionId, Store};

#[derive(Clone, Copy)]
pub(crate) struct Now {
    /// Since the monitor's start.
    pub elapsed: Duration,
    pub timestamp: Timestamp,
}

pub(crate) struct Watch<'a> {
    pub(super) store: &'a Store,
    session: SessionId,
    limits: Limits,
    began_at: Timestamp,
    judge: Judge<'a>,
    looks: Looks,
    last_prompt: u64,
    clean_checks: u32,
    /// Something has been raised since the last check.
    has_alerted: bool,
    /// When the session will have closed, unless it is written to.
    closes_at: Duration,
    /// An entry waits here until the archive has taken it.
    unsaved: Vec<TimelineEvent>,
}

impl<'a> Watch<'a> {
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
            judge: Judge::new(session.id.clone(), Tracker::new(session.row, rules), limits),
            looks: Looks::every(limits.interval),
            last_prompt: store.last_position(session.row)?,
            clean_checks: 0,
            has_alerted: false,
            closes_at: Duration::MAX,
            unsaved: Vec::new(),
        })
    }

    /// Something has been committed to the archive.
    pub(super) fn news(&mut self) {
        self.looks.news();
    }

    pub(super) fn due_at(&self, now: Now) -> Duration {
        let retry = if self.unsaved.is_empty() { Duration::MAX } else { now.elapsed + JUDGING_GAP };
        self.looks.due_at().min(self.closes_at).min(retry)
    }

    /// Does what is due, and says if that ends the monitor. `save` must follow.
    pub(super) fn turn(&mut self, now: Now) -> Result<Option<Ending>> {
        let store = self.store;
        store.snapshot(|| {
            let Some(presence) = store.presence(self.session, &self.judge.session_id)? else {
                return Ok(Some(Ending::Forgotten));
            };
            let is_closed = self.is_closed(&presence, now);
            for (position, text) in store.prompts_after(self.session, self.last_prompt)? {
                self.last_prompt = position;
                self.record(now, Event::Prompt { position, text });
            }
            let look = self.looks.take(now.elapsed);
            if look.is_some() || is_closed {
                self.judge.update(store)?;
                let is_check = look == Some(Look::Check) || is_closed && self.judge.has_unchecked_steps();
                self.look(is_check, now);
            }
            let is_clean = self.clean_checks >= self.limits.clean_checks;
            Ok(is_closed.then_some(Ending::Closed).or(is_clean.then_some(Ending::Clean)))
        })
    }

    fn is_closed(&mut self, presence: &Presence, now: Now) -> bool {
        let quiet = presence.written_at.map(|written| now.timestamp.duration_since(written));
        let quiet = quiet.map_or(Duration::MAX, |quiet| quiet.try_into().unwrap_or_default());
        self.closes_at = now.elapsed + self.limits.closed_after.saturating_sub(quiet);
        !presence.on_disk || quiet >= self.limits.closed_after
    }

    fn look(&mut self, is_check: bool, now: Now) {
        let check = is_check.then(|| self.judge.check());
        let alerts = self.judge.alerts();
        self.has_alerted |= !alerts.is_empty();
        if let Some(check) = check {
            self.count(&check);
            self.record(now, Event::Check(check));
        }
        for alert in alerts {
            self.judge.mark_raised(&alert);
            self.record(now, Event::Alert(alert));
        }
    }

    fn count(&mut self, check: &Check) {
        let is_low = check.level == Level::Quiet && self.limits.is_low(check.waste_rate);
        if std::mem::take(&mut self.has_alerted) || !is_low {
            self.clean_checks = 0;
        } else if check.new_steps > 0 || self.judge.score().has_concluded {
            // An agent that is stuck within a turn has shown nothing by taking no steps.
            self.clean_checks += 1;
        }
    }

    pub(super) fn record(&mut self, now: Now, event: Event) {
        self.unsaved.push(TimelineEvent { at_ms: now.elapsed.as_millis() as u64, timestamp: now.timestamp, event });
    }

    /// Returns the entries that it stored. If it fails they wait, but for the probe's, which are
    /// large and soon out of date.
    pub(super) fn save(&mut self, now: Now) -> Result<Vec<TimelineEvent>> {
        if !self.unsaved.is_empty() {
            self.write(now).inspect_err(|_| self.unsaved.retain(|it| !matches!(it.event, Event::Probe { .. })))?;
        }
        Ok(std::mem::take(&mut self.unsaved))
    }

    fn write(&mut self, now: Now) -> Result<()> {
        let mut writer = self.store.write(now.timestamp)?;
        // Asked under the lock, so that no text outlives a `forget`.
        if self.store.presence(self.session, &self.judge.session_id)?.is_none() {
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
