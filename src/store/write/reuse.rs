//! Finds the stored key of a record whose id its provider may have used before, as proxies and local models do.

use rusqlite::params;

use super::session::SessionWriter;
use crate::model::{Key, StoredKey, Tokens, Usage};
use crate::store::Cached;

/// An id shorter than this, such as `call_0`, is likely to recur in other sessions. The index
/// `steps_by_short_id` has the same number.
const SHORT_ID: usize = 16;

impl SessionWriter<'_, '_> {
    /// The key of a call, or of the call that a result belongs to. `call_id` is `None` for a result.
    pub fn call_key(&self, key: Key, call_id: Option<&str>) -> rusqlite::Result<StoredKey> {
        let (plain, reused) = (self.key(key), self.key(key.reused()));
        let Some(at) = key.millis() else { return Ok(plain) };
        let time_of = |key| {
            let sql = "SELECT at FROM steps WHERE session = ? AND key = ?";
            self.db.first(sql, params![self.id, key], |row| row.get::<_, Option<i64>>(0))
        };
        let is_reused = match time_of(plain)? {
            Some(first) => first.is_some_and(|first| first != at),
            None if call_id.is_some_and(|id| id.len() >= SHORT_ID) => false,
            // Event ids come from keys, so another session's different call must not share this key.
            None => {
                let sql = "SELECT 1 FROM steps WHERE key = ? AND length(call_id) < 16 AND at <> ?";
                time_of(reused)?.is_some() || call_id.is_some() && self.db.any(sql, params![plain, at])?
            }
        };
        Ok(if is_reused { reused } else { plain })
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
                && (is_own || partial || usage.partial || first.output == usage.tokens.output);
            Ok(first_at.is_some_and(|first_at| first_at != at) && !has_same_counts)
        })?;
        Ok(self.key(if is_reused == Some(true) { usage.key.reused() } else { usage.key }))
    }
}
