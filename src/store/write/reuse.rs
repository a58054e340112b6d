//! Finds the stored key of a record whose own key is not enough: its provider reused an id, or its text was scrubbed.

use rusqlite::params;

use super::session::{Pass, SessionWriter};
use crate::model::{Key, StoredKey, Tokens, Usage};
use crate::store::rows::StepRow;
use crate::store::{Cached, StepId};

/// Whether a call's id is likely to be a counter, such as `call_0` or `functions.Bash:0`, and so to recur in other
/// sessions. [`COUNTER_ID`] says the same in SQL, in the words of the index `steps_by_counter_id`.
fn is_counter(id: &str) -> bool {
    id.chars().count() < 20 || id.contains(':')
}

const COUNTER_ID: &str = "(length(call_id) < 20 OR call_id GLOB '*:*')";

/// The session's row that has a reusable id's plain key.
struct FirstUse {
    id: StepId,
    at: Option<i64>,
    has_same_text: bool,
    /// Another session of the family owns the key.
    is_copy: bool,
    /// The row began at this line, and a later line replaced it.
    was_overwritten: bool,
}

impl SessionWriter<'_, '_> {
    /// The key of a step that is plainly new. Nearly every step is, and this lookup reads only the index.
    pub fn key_if_new(&self, step: &StepRow) -> rusqlite::Result<Option<StoredKey>> {
        let is_random = step.call.as_ref().and_then(|call| call.call_id.as_deref()).is_some_and(|id| !is_counter(id));
        let is_plain = !matches!(step.key, Key::Content(_)) && (is_random || step.key.millis().is_none());
        let key = self.key(step.key);
        let is_plain = is_plain && !self.is_held_back && !self.writer.has_scrub_rules;
        Ok((is_plain && !self.has_step(key)?).then_some(key))
    }

    pub fn step_key(&mut self, step: &StepRow) -> rusqlite::Result<StoredKey> {
        let Some(at) = step.key.millis() else { return self.next_key(step.key) };
        let (plain, reused) = (self.key(step.key), self.key(step.key.reused()));
        let call_id = step.call.as_ref().and_then(|call| call.call_id.as_deref());
        let (is_counter, is_random) = (call_id.is_some_and(is_counter), call_id.is_some_and(|id| !is_counter(id)));
        // Event ids come from keys, so another session's different call must not share this one.
        let is_taken_elsewhere = || {
            let sql = format!(
                "SELECT 1 FROM steps WHERE key = ? AND {COUNTER_ID} AND at <> ? AND NOT inherited AND withdrawn < 2"
            );
            Ok::<_, rusqlite::Error>(is_counter && self.db.any(&sql, params![plain, at])?)
        };
        let is_reused = match self.first_use(plain, step)? {
            None => !is_random && (self.has_step(reused)? || is_taken_elsewhere()?),
            Some(first)
                if first.was_overwritten && self.origin.pass == Pass::Reparse && step.revised_start.is_none() =>
            {
                // An earlier parser took the later calls with this id for revisions of this one.
                let sql = "UPDATE steps SET revised_start = NULL, result_original = NULL, status = NULL, result = NULL WHERE id = ?";
                self.db.change(sql, [first.id])?;
                false
            }
            Some(first) if first.at.is_none_or(|first| first == at) => {
                self.origin.pass == Pass::Reparse && self.has_step(reused)? || first.is_copy && is_taken_elsewhere()?
            }
            // A line that is repeated with a new time is still the same call.
            Some(first) => !(is_random && first.has_same_text),
        };
        Ok(if is_reused { reused } else { plain })
    }

    /// The key of the call that a result belongs to.
    pub fn result_key(&self, key: Key) -> rusqlite::Result<StoredKey> {
        let reused = self.key(key.reused());
        Ok(if key.millis().is_some() && self.has_step(reused)? { reused } else { self.key(key) })
    }

    fn first_use(&self, plain: StoredKey, step: &StepRow) -> rusqlite::Result<Option<FirstUse>> {
        let sql = "SELECT id, at, text IS ?, inherited AND NOT declared_copy, original IS ? AND start IS ? AND revised_start IS NOT NULL
                   FROM steps WHERE session = ? AND key = ?";
        self.db.first(sql, params![step.text, self.origin.original, step.start, self.id, plain], |row| {
            let (id, at, has_same_text, is_copy, was_overwritten) = row.try_into()?;
            Ok(FirstUse { id, at, has_same_text, is_copy, was_overwritten })
        })
    }

    fn has_step(&self, key: StoredKey) -> rusqlite::Result<bool> {
        self.db.any("SELECT 1 FROM steps WHERE session = ? AND key = ?", params![self.id, key])
    }

    /// The key of the row that holds this record. It differs if `key` is a hash of text that has been scrubbed.
    pub fn key_before_scrub(&self, key: StoredKey, step: Option<&StepRow>) -> rusqlite::Result<StoredKey> {
        if !self.writer.has_scrub_rules || self.has_step(key)? {
            return Ok(key);
        }
        let sql = "SELECT key FROM steps WHERE session = ? AND alias = ? AND alias IS NOT NULL";
        if let Some(before) = self.db.first(sql, params![self.id, key], |row| row.get(0))? {
            return Ok(before);
        }
        let Some(step) = step.filter(|_| self.origin.pass == Pass::Reparse) else { return Ok(key) };
        let sql = "SELECT id, key FROM steps WHERE session = ? AND alias = 0 AND alias IS NOT NULL AND original = ? AND text = ? ORDER BY id";
        let scrubbed: Vec<(StepId, StoredKey)> =
            self.db.all(sql, params![self.id, self.origin.original, step.text], |row| row.try_into())?;
        let is_unmatched =
            |(id, _): &(StepId, _)| self.yielded.as_ref().is_some_and(|yielded| !yielded.steps.contains(id));
        let Some((id, before)) = scrubbed.into_iter().find(is_unmatched) else { return Ok(key) };
        self.db.change("UPDATE steps SET alias = ? WHERE id = ?", params![key, id])?;
        Ok(before)
    }

    /// The key of a response. A record of the same response has the same time or, failing that, the same counts.
    pub fn response_key(&mut self, usage: &Usage) -> rusqlite::Result<StoredKey> {
        let Some(at) = usage.key.millis() else { return self.next_key(usage.key) };
        // Only the oldest sessions' copies are compared, since a response may have thousands.
        let sql = "SELECT session = ?2, at, input, cache_read, cache_write, output, partial
                   FROM (SELECT * FROM responses WHERE key = ?1 ORDER BY session LIMIT 8) ORDER BY withdrawn, id LIMIT 1";
        let is_reused = self.db.first(sql, params![self.key(usage.key), self.id], |row| {
            let (is_own, first_at, input, cache_read, cache_write, output, partial): (
                bool,
                Option<i64>,
                _,
                _,
                _,
                _,
                bool,
            ) = row.try_into()?;
            let first = Tokens { input, cache_read, cache_write, output, cache_write_1h: None };
            // A session's context grows with each response, so within one the input alone tells them apart.
            let has_same_counts = first.has_same_input(usage.tokens)
                && first.has_input()
                && (is_own || partial != usage.partial || first.output == usage.tokens.output);
            Ok(first_at.is_some_and(|first_at| first_at != at) && !has_same_counts)
        })?;
        Ok(self.key(if is_reused == Some(true) { usage.key.reused() } else { usage.key }))
    }
}
