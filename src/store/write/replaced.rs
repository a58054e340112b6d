//! Takes back the steps that a later version of a document has dropped.

use rusqlite::params;

use super::fallback::FULL_RANK;
use super::session::{Pass, SessionWriter};
use crate::store::{Cached, OriginalId, StepId};

impl SessionWriter<'_, '_> {
    /// Withdraws the steps that the session's best version lacks, whichever version is being read. Those of a copy
    /// at another path stay, since the two may have been continued separately. With `keeps_earlier`, so do those from
    /// before the best version's first step.
    pub fn withdraw_absent(&mut self, keeps_earlier: bool) -> rusqlite::Result<()> {
        let sql = "WITH best AS (
                SELECT id, rank FROM originals WHERE id = ?2 OR id IN (SELECT original FROM steps WHERE session = ?1)
                ORDER BY rank DESC, version_at DESC, version_hash DESC LIMIT 1
            ), replaced AS (
                SELECT o.id FROM originals o, best WHERE o.session = ?1 AND o.id <> best.id
                AND (o.rank >= ?3) = (best.rank >= ?3)
                AND (o.rank / 2 < best.rank / 2 OR NOT EXISTS (SELECT 1 FROM file_states WHERE original = o.id))
            )
            SELECT id, original, original IN replaced, at FROM steps WHERE session = ?1 AND NOT withdrawn
            AND (original IN (?2, (SELECT id FROM best)) OR original IN replaced) ORDER BY id";
        let steps: Vec<(StepId, OriginalId, bool, Option<i64>)> =
            self.db.all(sql, params![self.id, self.origin.original, FULL_RANK], |row| row.try_into())?;
        let rewritten = self.yielded.as_ref().filter(|_| self.origin.pass == Pass::Rewrite);
        let is_lacking = |id, original| {
            original == self.origin.original && rewritten.is_some_and(|yielded| !yielded.steps.contains(&id))
        };
        let (absent, kept): (Vec<_>, Vec<_>) =
            steps.into_iter().partition(|&(id, original, is_replaced, _)| is_replaced || is_lacking(id, original));
        let start = kept.iter().filter_map(|&(.., at)| at).min();
        let mut undone = absent.into_iter().filter(|&(.., at)| !keeps_earlier || start.is_some() && at >= start);
        undone.try_for_each(|(id, ..)| self.withdraw_step(id))
    }
}
