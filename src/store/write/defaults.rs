//! Fills in the time and the model that a transcript lacks from another of the session's files, in either order.

use rusqlite::params;

use super::session::SessionWriter;
use crate::model::Fact;
use crate::store::columns::EventKind;
use crate::store::{Cached, Rows};

impl SessionWriter<'_, '_> {
    /// Dates the responses of a document without any time by the session's start, which an index has given.
    pub fn date_responses(&mut self, rows: &Rows, has_records: bool, had_start: bool) -> rusqlite::Result<()> {
        let is_due =
            if self.origin.kept { self.origin.whole && has_records && rows.first_at.is_none() } else { !had_start };
        let Some(start) = self.bounds.started_at.filter(|_| is_due) else { return Ok(()) };
        let sql = "UPDATE responses SET at = ? WHERE session = ? AND at IS NULL RETURNING id";
        let responses = self.db.all(sql, params![start, self.id], |row| row.get(0))?;
        self.journal_all(EventKind::Usage, responses)
    }

    /// Applies [`Fact::Model`]. A later one changes no row that has a model already.
    pub fn name_models(&mut self, rows: &Rows, has_records: bool) -> rusqlite::Result<()> {
        let named =
            rows.facts.iter().find_map(|(_, fact)| if let Fact::Model(model) = fact { Some(model) } else { None });
        let model = match named {
            Some(model) => {
                self.db.change(
                    "UPDATE session_rows SET default_model = ?1 WHERE id = ?2 AND default_model IS NOT ?1",
                    params![model, self.id],
                )?;
                Some(model.clone())
            }
            None if has_records => {
                self.db.one("SELECT default_model FROM session_rows WHERE id = ?", [self.id], |row| row.get(0))?
            }
            None => None,
        };
        let Some(model) = model else { return Ok(()) };
        let sql = "UPDATE steps SET model = ? WHERE session = ? AND role IN ('assistant', 'thinking') AND model IS NULL RETURNING id";
        let replies = self.db.all(sql, params![model, self.id], |row| row.get(0))?;
        self.journal_all(EventKind::Message, replies)?;
        let sql = "UPDATE responses SET model = ? WHERE session = ? AND model IS NULL RETURNING id";
        let responses = self.db.all(sql, params![model, self.id], |row| row.get(0))?;
        self.journal_all(EventKind::Usage, responses)
    }

    /// The push gets these changes, and the feed does not send the rows again.
    fn journal_all(&mut self, kind: EventKind, rows: Vec<i64>) -> rusqlite::Result<()> {
        rows.into_iter().try_for_each(|id| self.writer.journal(kind, self.id, id).map(drop))
    }
}
