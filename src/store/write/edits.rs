//! Keeps `edit_rows` and `edit_results` in step with the calls and results that they come from.

use rusqlite::{Connection, params};

use super::session::SessionWriter;
use crate::model::{Applied, Change, Edit, LineCounts};
use crate::store::{Cached, SessionId, StepId};

/// An edit without its text.
pub(in crate::store) struct EditRow(Edit, LineCounts);

pub(in crate::store) struct AppliedRow {
    is_new_file: bool,
    has_text: bool,
    lines: LineCounts,
}

impl From<Edit> for EditRow {
    fn from(edit: Edit) -> Self {
        let lines = edit.line_counts();
        Self(Edit { change: Change::Unknown, ..edit }, lines)
    }
}

impl From<Applied> for AppliedRow {
    fn from(applied: Applied) -> Self {
        let lines = applied.hunks.as_deref().map(LineCounts::of).unwrap_or_default();
        Self { is_new_file: applied.is_new_file, has_text: applied.has_text(), lines }
    }
}

/// `number` is the edit's place among those of its call.
pub(in crate::store) fn insert_edit(
    db: &Connection,
    session: SessionId,
    step: StepId,
    number: usize,
    edit: &Edit,
    lines: LineCounts,
) -> rusqlite::Result<()> {
    db.change(
        "INSERT INTO edit_rows VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        params![step, number, session, edit.path, edit.moved_from, edit.operation, lines.added, lines.removed],
    )
    .map(drop)
}

impl SessionWriter<'_, '_> {
    pub fn add_edits(&self, step: StepId, edits: &[EditRow]) -> rusqlite::Result<()> {
        for (number, EditRow(edit, lines)) in edits.iter().enumerate() {
            insert_edit(self.db, self.id, step, number, edit, *lines)?;
        }
        Ok(())
    }

    pub fn replace_edits(&self, step: StepId, edits: &[EditRow]) -> rusqlite::Result<()> {
        self.db.change("DELETE FROM edit_rows WHERE step = ?", [step])?;
        self.add_edits(step, edits)
    }

    pub fn set_applied(&self, step: StepId, applied: Option<&AppliedRow>) -> rusqlite::Result<()> {
        match applied {
            Some(AppliedRow { is_new_file, has_text, lines }) => self.db.change(
                "INSERT OR REPLACE INTO edit_results VALUES (?, ?, ?, ?, ?)",
                params![step, is_new_file, has_text, lines.added, lines.removed],
            ),
            None => self.db.change("DELETE FROM edit_results WHERE step = ?", [step]),
        }
        .map(drop)
    }
}
