//! Finds sessions that contain copies of each other's records.
//!
//! Only responses are indexed across the archive. Sessions that share a response, or begin with the same
//! record, form a family. Other records are compared only within a family.

use rusqlite::params;

use super::session::SessionWriter;
use crate::model::{Digest, StoredKey};
use crate::store::{Cached, SessionId};

/// About how many index lookups cost as much as resolving the ownership of one step.
const LOOKUPS_PER_RESOLVED_STEP: u64 = 4;

impl SessionWriter<'_, '_> {
    /// Saves the hash of the session's first record, and joins the family of any session that has the same one.
    pub fn set_first_record(&mut self, first: Digest) -> rusqlite::Result<()> {
        if let Some(other) =
            self.db.first("SELECT id FROM session_rows WHERE opening = ?", [first], |row| row.get(0))?
        {
            self.join_family_of(other)?;
        }
        self.db.change("UPDATE session_rows SET opening = ? WHERE id = ?", params![first, self.id]).map(drop)
    }

    pub fn join_family_of(&mut self, other: SessionId) -> rusqlite::Result<()> {
        let theirs: Option<SessionId> =
            self.db.one("SELECT family FROM session_rows WHERE id = ?", [other], |row| row.get(0))?;
        if theirs.is_none() || theirs != self.family {
            let family = theirs.or(self.family).unwrap_or(other);
            let sql = "UPDATE session_rows SET family = ? WHERE id = ? OR id = ? OR family = ?";
            self.db.change(sql, params![family, self.id, other, self.family])?;
            self.family = Some(family);
        }
        self.family_changed();
        Ok(())
    }

    pub fn family_changed(&mut self) {
        self.writer.changed_families.extend(self.family);
    }

    /// Schedules the family's ownership to be resolved only if another member has this key, so that a fork's
    /// own records stay cheap.
    pub fn check_shared(&mut self, key: StoredKey) -> rusqlite::Result<()> {
        let sql = "SELECT 1 FROM session_rows s JOIN steps m ON m.session = s.id AND m.key = ? WHERE s.family = ? AND s.id <> ?";
        if let Some(family) = self.family.filter(|family| !self.writer.changed_families.contains(family))
            && (!self.take_lookup(family)? || self.db.any(sql, params![key, family, self.id])?)
        {
            self.family_changed();
        }
        Ok(())
    }

    /// Returns false once a transaction's lookups have cost as much as resolving the family. A lookup visits every
    /// member, and resolving visits every step.
    fn take_lookup(&mut self, family: SessionId) -> rusqlite::Result<bool> {
        let sql = "SELECT coalesce(sum(last_position) / count(*), 0) FROM session_rows WHERE family = ?";
        let left = match self.writer.lookups_left.get(&family) {
            Some(&left) => left,
            None => LOOKUPS_PER_RESOLVED_STEP * self.db.one(sql, [family], |row| row.get::<_, u64>(0))?,
        };
        self.writer.lookups_left.insert(family, left.saturating_sub(1));
        Ok(left > 0)
    }

    /// The step after a shared one may be the session's first own step, which affects who owns the shared ones.
    pub fn check_last_step_shared(&mut self) -> rusqlite::Result<()> {
        if self.family.is_none() {
            return Ok(());
        }
        let sql = "SELECT key, inherited FROM steps WHERE session = ? AND position = ?";
        match self.db.first(sql, params![self.id, self.bounds.last_position], |row| row.try_into())? {
            Some((key, false)) => self.check_shared(key),
            _ => {
                self.family_changed();
                Ok(())
            }
        }
    }
}
