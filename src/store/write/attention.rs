//! Records where an agent waits for its person, and the plan limits that it reports.

use rusqlite::params;

use super::EventRef;
use super::session::{Pass, SessionWriter};
use crate::model::{Key, PlanLimit, Wait};
use crate::store::Cached;
use crate::store::columns::{EventKind, StepId, millis};
use crate::store::read::IS_PENDING;

/// How far back to look for a call that has no result. It is more than one response makes at once.
const RECENT_STEPS: i64 = 64;

impl SessionWriter<'_, '_> {
    /// A later prompt for the same call is a new occasion, and gets a new event.
    pub fn write_wait(&mut self, Wait { step, reason, at }: Wait) -> rusqlite::Result<()> {
        let Some(step) = self.step_awaited(step)? else { return Ok(()) };
        let sql = "INSERT INTO waits (step, session, reason, at) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET is_answered = 0,
                   event = iif(is_answered AND excluded.at > at, NULL, event), at = max(at, excluded.at)";
        self.db.change(sql, params![step, self.id, reason, millis(at)]).map(drop)
    }

    /// Ends the permission prompt for this call, or without a call every such prompt.
    pub fn answer_prompt(&mut self, call: Option<Key>) -> rusqlite::Result<()> {
        let sql = "UPDATE waits SET is_answered = 1 WHERE session = ?1 AND reason = 'approval'
                   AND (?2 ISNULL OR step = (SELECT id FROM steps WHERE session = ?1 AND key = ?2))";
        self.db.change(sql, params![self.id, call.map(|key| self.result_key(key)).transpose()?]).map(drop)
    }

    fn step_awaited(&self, key: Option<Key>) -> rusqlite::Result<Option<StepId>> {
        let Some(key) = key else {
            let sql = "SELECT id FROM steps WHERE session = ? AND position > ? AND kind NOTNULL AND status ISNULL ORDER BY position DESC";
            return self.db.first(sql, params![self.id, self.bounds.last_position - RECENT_STEPS], |row| row.get(0));
        };
        let sql = "SELECT id FROM steps WHERE session = ? AND key = ? AND position > 0 AND status ISNULL";
        self.db.first(sql, params![self.id, self.result_key(key)?], |row| row.get(0))
    }

    /// Raises an event for each new wait that is still pending at the end of the file, and drops the other new ones.
    pub fn announce_waits(&mut self) -> rusqlite::Result<()> {
        let sql = format!(
            "SELECT w.step, w.revision, {IS_PENDING} FROM waits w JOIN steps m ON m.id = w.step
             WHERE w.session = ? AND w.event ISNULL ORDER BY m.position"
        );
        let waits: Vec<(StepId, i64, bool)> = self.db.all(&sql, [self.id], |row| row.try_into())?;
        for (step, revision, is_pending) in waits {
            let mut event_ref = EventRef { event: Some(0), revision };
            if is_pending && self.origin.pass != Pass::Reparse {
                event_ref = self.writer.emit(EventKind::Attention, self.id, step.0, event_ref)?;
            } else if !is_pending && revision == 0 {
                self.db.change("DELETE FROM waits WHERE step = ?", [step])?;
                continue;
            }
            let sql = "UPDATE waits SET event = ?, revision = ? WHERE step = ?";
            self.db.change(sql, params![event_ref.event, event_ref.revision, step])?;
        }
        Ok(())
    }

    pub fn write_limit(&mut self, limit: &PlanLimit) -> rusqlite::Result<()> {
        let PlanLimit { name, window_minutes, used_percent, resets_at, at } = limit;
        let sql = "INSERT INTO plan_limits (session, name, window_minutes, used_percent, resets_at, at) VALUES (?, ?, ?, ?, ?, ?)
                   ON CONFLICT DO UPDATE SET used_percent = excluded.used_percent, resets_at = excluded.resets_at, at = excluded.at
                   WHERE excluded.at >= at OR at > ?";
        let (name, now) = (name.as_deref().unwrap_or_default(), millis(self.writer.now));
        self.db
            .change(sql, params![self.id, name, window_minutes, used_percent, millis(*resets_at), millis(*at), now])
            .map(drop)
    }
}
