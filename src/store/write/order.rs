//! Gives steps their positions and turn numbers.

use std::collections::HashSet;

use rusqlite::params;

use super::session::SessionWriter;
use super::steps::kind_of;
use super::turns::{CurrentTurn, opens_turn};
use crate::model::{Ending, Role};
use crate::store::columns::{StepId, millis};
use crate::store::rows::StepRow;
use crate::store::{Cached, OriginalId};

/// A step's id, position, turn, role and original.
type OrderedStep = (StepId, i64, Option<i64>, Option<Role>, OriginalId);

impl SessionWriter<'_, '_> {
    /// Assigns the last position and its turn to a new step. Sets `disordered` if the step may belong earlier.
    pub fn place(&mut self, step: &StepRow) -> (i64, Option<i64>) {
        let follows_in_its_file = self.at_end && self.bounds.last_original == Some(self.origin.original);
        let is_newest = self.bounds.last_position == 0 || millis(step.at) > self.bounds.updated_at && step.at.is_some();
        self.bounds.disordered |= !(follows_in_its_file || is_newest);

        self.bounds.last_position += 1;
        self.bounds.last_original = Some(self.origin.original);
        self.at_end = true;
        let number = self.turn.map(|turn| turn.number);
        let opens = opens_turn(step.role, self.turn.map(|turn| turn.opener));
        (self.bounds.last_position, if opens { Some(number.unwrap_or(0) + 1) } else { number })
    }

    /// Renumbers the session: each file's steps keep their order, and the files are merged by time.
    ///
    /// Timestamps sometimes go backwards, so each step sorts by the latest time so far in its file.
    pub fn sort_steps(&mut self) -> rusqlite::Result<()> {
        let sql = "SELECT id, position, turn, role, original FROM steps WHERE session = ? AND position > 0
                   WINDOW file AS (PARTITION BY original ORDER BY start, position)
                   ORDER BY max(at) OVER file, max(position) OVER file, start, position";
        let steps: Vec<OrderedStep> = self.db.all(sql, [self.id], |row| row.try_into())?;

        let mut openers = Vec::new();
        for (position, &(id, old_position, old_turn, role, original)) in (1..).zip(&steps) {
            if let Some(role) = role.filter(|_| opens_turn(role, openers.last().map(|&(_, role)| role))) {
                openers.push((id, role));
            }
            let turn = Some(openers.len() as i64).filter(|&turn| turn > 0);
            if (position, turn) != (old_position, old_turn) {
                self.db.change("UPDATE steps SET position = ?, turn = ? WHERE id = ?", params![position, turn, id])?;
                self.writer.journal(kind_of(role), self.id, id.0)?;
                self.writer.ended_turns.extend(openers.last().map(|&(id, _)| id));
            }
            self.bounds.last_original = Some(original);
        }
        self.bounds.last_position = steps.len() as i64;
        self.renumber_turns(&openers.iter().map(|&(id, _)| id).collect::<Vec<_>>())?;
        self.turn = CurrentTurn::of(self.db, self.id)?;
        self.prompts_changed = true;
        Ok(())
    }

    fn renumber_turns(&mut self, openers: &[StepId]) -> rusqlite::Result<()> {
        let current: HashSet<_> = openers.iter().collect();
        for id in self.db.all("SELECT id FROM turns WHERE session = ?", [self.id], |row| row.get::<_, StepId>(0))? {
            if !current.contains(&id) {
                self.db.change("DELETE FROM turns WHERE id = ?", [id])?;
            }
        }
        for (index, &id) in openers.iter().enumerate() {
            let sql = "INSERT INTO turns (id, session, number) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET number = ?3 WHERE number <> ?3";
            self.db.change(sql, params![id, self.id, index + 1])?;
            let sql = "UPDATE turns SET ending = ? WHERE id = ? AND ending IS NULL";
            if index + 1 < openers.len() && self.db.change(sql, params![Ending::NextPrompt, id])? > 0 {
                self.writer.ended_turns.insert(id);
            }
        }
        Ok(())
    }
}
