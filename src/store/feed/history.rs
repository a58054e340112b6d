//! Separates new events from the history that a hook skips, even when an agent's clock is wrong.

use jiff::{SignedDuration, Timestamp};
use rusqlite::params;

use crate::store::{Cached, Result, Store};

/// SQL for an event's time. Some agents record no times, so it falls back to the file's last write.
pub(super) const HAPPENED_AT: &str = "coalesce(s.at, s.written_at)";

/// How far an agent's clock may be behind, as in a virtual machine that slept through a weekend.
/// A new file whose records are older than this is history being copied in.
const CLOCK_LAG: SignedDuration = SignedDuration::from_hours(72);

/// SQL condition: the file `f` contains only the session `s`, and has been read to its end.
const IS_FULLY_READ: &str = "f.original = s.last_original AND f.part = '' AND f.stamp IS NOT NULL";

/// SQL condition: the event `s` happened after `since`. Its one parameter is the consumer's name.
///
/// The event's own time normally decides. If the file was written after `since` but all its records are dated
/// earlier, the clock may be behind. The event then counts as new if the difference is within `CLOCK_LAG`, or
/// if the file has grown since it was marked as history.
pub(super) fn happened_after(since: Timestamp) -> String {
    let (since, lag) = (since.as_millisecond(), CLOCK_LAG.as_millis());
    format!(
        "({HAPPENED_AT} >= {since} OR s.updated_at < {since} AND s.written_at >= {since}
            AND EXISTS (SELECT 1 FROM file_states f WHERE {IS_FULLY_READ})
            AND (s.written_at <= s.updated_at + {lag} OR EXISTS (
                SELECT 1 FROM marks k WHERE k.consumer = ? AND k.session_id = s.public_id AND k.seq > 0 AND s.written_at > k.at)))"
    )
}

impl Store {
    /// Marks sessions that contain only history as seen, so that records added to them later count as new.
    ///
    /// Checks the sessions that changed after the seq `changed_after`, or all sessions if that is `None`. Takes
    /// the write lock only if it finds one to mark.
    pub fn mark_history(&self, consumer: &str, since: Timestamp, changed_after: Option<i64>) -> Result<()> {
        let changed = match changed_after {
            Some(_) => "s.id IN (SELECT session FROM journal WHERE seq > ?3)",
            None => "?3 IS NULL",
        };
        // A file with an incomplete last line is not marked yet. It may be a slow copy, whose remainder is
        // history too.
        let history = format!(
            "SELECT ?1, s.public_id, f.seen_at, (SELECT max(seq) FROM journal)
             FROM session_rows s CROSS JOIN file_states f ON {IS_FULLY_READ} JOIN originals o ON o.id = f.original
             WHERE {changed} AND s.visible AND s.updated_at < ?2 AND s.written_at NOT BETWEEN ?2 AND s.updated_at + {}
                AND o.parsed = o.size AND NOT EXISTS (SELECT 1 FROM marks WHERE consumer = ?1 AND session_id = s.public_id)",
            CLOCK_LAG.as_millis()
        );
        let values = params![consumer, since.as_millisecond(), changed_after];
        if !self.run(|db| db.any(&history, values))? {
            return Ok(());
        }
        // The consumer must still exist, since its hook may have been removed from the settings.
        let sql = format!(
            "INSERT OR IGNORE INTO marks (consumer, session_id, at, seq) {history} AND ?1 IN (SELECT name FROM consumers)"
        );
        self.write_with_retry(|writer| writer.change(&sql, values))
    }
}
