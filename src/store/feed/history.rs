//! Tells a hook's news from the history that it passes over, when agents' clocks cannot be trusted.

use jiff::{SignedDuration, Timestamp};
use rusqlite::params;

use crate::store::{Cached, Result, Store};

/// Some agents record no times, and then the file's has to do.
pub(super) const HAPPENED_AT: &str = "coalesce(s.at, s.written_at)";

/// How far an agent's clock may be behind, as in a virtual machine that slept through a weekend.
/// A new file whose records are older than this is history being copied in.
const CLOCK_LAG: SignedDuration = SignedDuration::from_hours(72);

/// The sighting `f` is a file of the session `s` alone, and has been read to its end.
const IS_READ: &str = "f.original = s.last_original AND f.part = '' AND f.stamp IS NOT NULL";

/// Whether the event `s` happened after a moment. The consumer's name is to be bound.
///
/// Records' own times decide, unless the session's file was written after that moment and yet holds
/// no record that says so. Then it is news if it is recent, or has grown since it was marked as history.
pub(super) fn happened_after(since: Timestamp) -> String {
    let (since, lag) = (since.as_millisecond(), CLOCK_LAG.as_millis());
    format!(
        "({HAPPENED_AT} >= {since} OR s.updated_at < {since} AND s.written_at >= {since}
            AND EXISTS (SELECT 1 FROM sightings f WHERE {IS_READ})
            AND (s.written_at <= s.updated_at + {lag} OR EXISTS (
                SELECT 1 FROM marks k WHERE k.consumer = ? AND k.session_id = s.public_id AND k.seq > 0 AND s.written_at > k.at)))"
    )
}

impl Store {
    /// Marks the sessions that hold nothing but history as seen, so that what they gain is known to be
    /// new. It looks at those that changed after a seq, or at all, and commits only if it finds any.
    pub fn mark_history(&self, consumer: &str, since: Timestamp, changed_after: Option<i64>) -> Result<()> {
        let changed = match changed_after {
            Some(_) => "s.id IN (SELECT session FROM journal WHERE seq > ?3)",
            None => "?3 IS NULL",
        };
        // A file that ends in half a line may be a slow copy, of which the rest is history too.
        let history = format!(
            "SELECT ?1, s.public_id, f.seen_at, (SELECT max(seq) FROM journal)
             FROM threads s CROSS JOIN sightings f ON {IS_READ} JOIN originals o ON o.id = f.original
             WHERE {changed} AND s.visible AND s.updated_at < ?2 AND s.written_at NOT BETWEEN ?2 AND s.updated_at + {}
                AND o.parsed = o.size AND NOT EXISTS (SELECT 1 FROM marks WHERE consumer = ?1 AND session_id = s.public_id)",
            CLOCK_LAG.as_millis()
        );
        let values = params![consumer, since.as_millisecond(), changed_after];
        if !self.run(|db| db.any(&history, values))? {
            return Ok(());
        }
        // The hook may have left the settings by now.
        let sql = format!(
            "INSERT OR IGNORE INTO marks (consumer, session_id, at, seq) {history} AND ?1 IN (SELECT name FROM consumers)"
        );
        self.write_with_retry(|writer| writer.change(&sql, values))
    }
}
