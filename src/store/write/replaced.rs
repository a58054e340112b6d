//! Takes back the steps of a file that a later version, or a fuller record of the session, has replaced.

use rusqlite::params;

use super::session::{Pass, SessionWriter};
use crate::model::Source;
use crate::store::rows::Item;
use crate::store::versions::Missing;
use crate::store::{Cached, OriginalId, Rows, StepId};

/// The lowest value of `originals.rank` for a source of [`Source::FULL_RANK`].
const FULL_RANK: u8 = 2 * Source::FULL_RANK;

impl SessionWriter<'_, '_> {
    /// Withdraws the steps that the session's best version lacks, whichever version is being read. Those of a copy
    /// at another path stay, since the two may have been continued separately.
    pub fn withdraw_absent(&mut self) -> rusqlite::Result<()> {
        let sql = "WITH best AS (
                SELECT id, rank FROM originals WHERE id = ?2 OR id IN (SELECT original FROM steps WHERE session = ?1)
                ORDER BY rank DESC, version_at DESC, version_hash DESC LIMIT 1
            ), replaced AS (
                SELECT o.id FROM originals o, best WHERE o.session = ?1 AND o.id <> best.id
                AND (o.rank / 2 < best.rank / 2 OR NOT EXISTS (SELECT 1 FROM file_states WHERE original = o.id))
            )
            SELECT id, original IN replaced FROM steps
            WHERE session = ?1 AND NOT withdrawn AND (original = ?2 OR original IN replaced) ORDER BY id";
        let mut steps: Vec<(StepId, bool)> =
            self.db.all(sql, params![self.id, self.origin.original], |row| row.try_into())?;
        let rewritten = self.yielded.as_ref().filter(|_| self.origin.pass == Pass::Rewrite);
        let is_lacking = |id| rewritten.is_some_and(|yielded| !yielded.steps.contains(&id));
        steps.retain(|&(id, is_replaced)| is_replaced || is_lacking(id));
        steps.into_iter().try_for_each(|(id, _)| self.withdraw_step(id))
    }

    /// Leaves a session with the records of only one of two formats that share no keys. Call it before writing `rows`.
    pub fn prefer_full_source(&mut self, rows: &mut Rows) -> rusqlite::Result<()> {
        if self.origin.is_fallback && !self.originals_with_steps(true)?.is_empty() {
            rows.items.retain(|item| matches!(item, Item::Retract(_)));
        } else if self.origin.is_full && rows.items.iter().any(|item| matches!(item, Item::Step(_))) {
            for original in self.originals_with_steps(false)? {
                let sql =
                    "UPDATE steps SET inherited = 1, declared_copy = 1 WHERE session = ? AND original = ? RETURNING id";
                let steps = self.db.all(sql, params![self.id, original], |row| row.get(0))?;
                self.retract(Missing { steps, ..Missing::default() })?;
            }
        }
        Ok(())
    }

    fn originals_with_steps(&self, are_full: bool) -> rusqlite::Result<Vec<OriginalId>> {
        let sql = "SELECT id FROM originals o WHERE session = ?1 AND (rank >= ?2) = ?3
                   AND EXISTS (SELECT 1 FROM steps WHERE session = ?1 AND +original = o.id AND withdrawn < 2)";
        self.db.all(sql, params![self.id, FULL_RANK, are_full], |row| row.get(0))
    }
}
