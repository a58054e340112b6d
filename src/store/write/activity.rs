//! Decides when a session was last active, although its transcript's times may be wrong or missing.

use jiff::Timestamp;

use super::session::SessionWriter;
use crate::store::Cached;
use crate::store::columns::millis;

/// How far two right clocks may differ, in milliseconds.
pub(in crate::store) const CLOCK_TOLERANCE_MS: i64 = 60_000;

/// The start of 2020. A file with an earlier time has lost its own, as in some archives and images.
const EARLIEST_FILE_TIME_MS: i64 = 1_577_836_800_000;

impl SessionWriter<'_, '_> {
    /// Updates `active_at`, after `updated_at`. `last_at` is the latest time in the rows just written.
    ///
    /// A transcript's time counts unless it is later than the file's. Without such a time, a write counts if it
    /// changed a file that was already stored, since a new file may be only a copy.
    pub fn record_activity(&mut self, last_at: Option<Timestamp>, has_records: bool) -> rusqlite::Result<()> {
        if last_at.is_none() && !has_records {
            return Ok(());
        }
        let now = millis(Timestamp::now().max(self.writer.now)).unwrap_or_default();
        let is_past = |at: &i64| *at <= now + CLOCK_TOLERANCE_MS;
        let modified_at = match millis(self.origin.modified_at) {
            None => self
                .db
                .one("SELECT written_at FROM originals WHERE id = ?", [self.origin.original], |row| row.get(0))?,
            known => known,
        };
        let written_at = modified_at.filter(|at| *at >= EARLIEST_FILE_TIME_MS).map_or(now, |at| at.min(now));
        // A document without any time may still have a start, from an index.
        let lacks_time = has_records && (last_at.is_some() || self.bounds.updated_at.is_none() || self.origin.whole);
        let active_at = match millis(last_at) {
            Some(at) if at <= written_at + CLOCK_TOLERANCE_MS => Some(at),
            _ if lacks_time && self.origin.is_growth => Some(written_at),
            // The file's time is in the future too. Saving it keeps the session out of first place in lists.
            _ if lacks_time && self.bounds.active_at.is_none() => modified_at.filter(|at| !is_past(at)),
            _ => None,
        };
        if active_at.is_some() {
            self.bounds.active_at = self.bounds.active_at.filter(is_past).max(active_at);
        }
        Ok(())
    }
}
