//! Withdraws the rows that an earlier parser yielded from an original and the current one does not.

use rusqlite::params;

use super::session::SessionWriter;
use super::steps::{Withdrawal, kind_of};
use super::{EventRef, Origin, Writer};
use crate::model::SessionRef;
use crate::store::columns::EventKind;
use crate::store::rows::Item;
use crate::store::versions::Missing;
use crate::store::{Cached, Result, Rows, Yielded};

impl Writer<'_> {
    /// Call at the end of a reparse. Returns whether other originals became stale, and so need one too.
    pub fn retract_missing(&mut self, origin: Origin, yielded: &Yielded) -> Result<bool> {
        let mut has_stale = false;
        for (session, missing) in self.store.run(|db| yielded.missing(db, origin.original, origin.original))? {
            if missing.steps.is_empty() && missing.results.is_empty() && missing.responses.is_empty() {
                continue;
            }
            let sql = "SELECT name, native_id FROM session_rows WHERE id = ?";
            let (id, native_id) = self.store.run(|db| db.one(sql, [session], |row| row.try_into()))?;
            let mut rows = Rows::new(SessionRef { id, native_id }, Vec::new(), origin.repeats);
            rows.items.push(Item::Retract(missing));
            let seq = self.last_seq;
            self.write_rows(origin, rows, &mut Yielded::default())?;
            if self.last_seq > seq {
                // Another of the session's files may hold the same records, and have lost to this one.
                let sql = "UPDATE originals SET parser = 0, version = version + 1 WHERE session = ? AND id <> ? AND kept AND parser > 0";
                has_stale |= self.store.run(|db| db.change(sql, params![session, origin.original]))? > 0;
            }
        }
        Ok(has_stale)
    }
}

impl SessionWriter<'_, '_> {
    pub fn retract(&mut self, Missing { steps, results, responses }: Missing) -> rusqlite::Result<()> {
        for id in steps {
            let sql = "UPDATE steps SET withdrawn = ?1 WHERE id = ?2 AND withdrawn <> ?1 RETURNING role, turn, event, revision";
            let retracted = self.db.first(sql, params![Withdrawal::Retracted as u8, id], |row| row.try_into())?;
            if let Some((role, turn, event, revision)) = retracted {
                self.record_change(id, kind_of(role), Option::map(event, |_| EventRef { event, revision }))?;
                self.turn_changed(turn)?;
                self.bounds.disordered = true;
                self.family_changed();
            }
        }
        for id in results {
            let sql = "UPDATE steps SET result_original = NULL, result_start = NULL, result_at = NULL, status = NULL, exit_code = NULL,
                       result_bytes = NULL, result_digest = NULL, result = NULL, event = NULL WHERE id = ? AND withdrawn < 2";
            if self.db.change(sql, [id])? > 0 {
                self.record_change(id, EventKind::ToolCall, None)?;
            }
        }
        self.retract_responses(responses)
    }

    pub fn retract_responses(&mut self, responses: impl IntoIterator<Item = i64>) -> rusqlite::Result<()> {
        for id in responses {
            let sql = "UPDATE responses SET withdrawn = 1, inherited = 1, event = NULL WHERE id = ? AND NOT withdrawn";
            if self.db.change(sql, [id])? > 0 {
                self.writer.journal(EventKind::Usage, self.id, id)?;
                self.family_changed();
            }
        }
        Ok(())
    }
}
