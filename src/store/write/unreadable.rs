//! Gives a transcript with no readable record a session, so that it can be listed, searched, restored and forgotten.

use std::path::Path;

use super::Writer;
use super::session::SessionWriter;
use crate::model::{Fact, Repeats, SessionRef};
use crate::store::columns::EventKind;
use crate::store::originals::remove_originals;
use crate::store::wipe::PendingWipe;
use crate::store::{Cached, OriginalId, Result, Rows, SessionId};

/// The scope of a session that is named after its file, because the file names none.
const SCOPE: &str = "unreadable";

impl Writer<'_> {
    /// Makes `rows`, which come from lines that could not be read, declare a session.
    pub fn declare_unreadable(&self, agent: &str, name: &str, rows: &mut Vec<Rows>) -> Result<()> {
        let sql = "SELECT 1 FROM originals WHERE agent = ? AND name = ? AND session IS NOT NULL";
        if rows.is_empty() && !self.store.run(|db| db.any(sql, [agent, name]))? {
            let stem = Path::new(name).with_extension("");
            rows.push(Rows::new(SessionRef::within(&stem.to_string_lossy(), SCOPE), Vec::new(), Repeats::Drop));
        }
        rows.iter_mut().take(1).for_each(|rows| rows.facts.push((0, Fact::Exists)));
        Ok(())
    }

    pub fn has_session(&self, original: OriginalId) -> Result<bool> {
        self.store.run(|db| db.any("SELECT 1 FROM originals WHERE id = ? AND session IS NOT NULL", [original]))
    }

    /// Removes bytes that were stored before their session was named, and turned out to be refused.
    pub fn discard_refused(&self, original: OriginalId) -> Result<()> {
        self.store.run(|db| {
            let sql = "UPDATE file_states SET original = NULL, matched_bytes = 0, grew_to = 0, refused = 1 WHERE original = ? AND on_disk";
            db.change(sql, [original])?;
            remove_originals(db, &[original])?;
            PendingWipe::Wal.save(db)
        })
    }
}

impl SessionWriter<'_, '_> {
    /// Takes the files of `owner`, and hides it, if it only stood in for this session. Returns whether it did.
    pub fn replace_stand_in(&mut self, owner: SessionId) -> rusqlite::Result<bool> {
        let sql = "UPDATE session_rows SET visible = 0, event = NULL WHERE id = ? AND name = native_id || '@' || ?";
        if owner == self.id || self.db.change(sql, rusqlite::params![owner, SCOPE])? == 0 {
            return Ok(false);
        }
        self.db.change("UPDATE originals SET session = ? WHERE session = ?", [self.id, owner])?;
        self.writer.journal(EventKind::Session, owner, owner.0)?;
        Ok(true)
    }
}
