//! Gives steps their positions and turn numbers.

use std::collections::{HashMap, HashSet};

use rusqlite::params;

use super::document::DocumentItem;
use super::older_version;
use super::session::{Pass, SessionWriter};
use super::steps::{Withdrawal, kind_of};
use super::turns::{CurrentTurn, continues_turn, opens_turn};
use crate::model::{Ending, Role};
use crate::store::columns::{StepId, millis};
use crate::store::rows::StepRow;
use crate::store::{Cached, OriginalId};

/// The columns that decide where a step goes.
struct OrderedStep {
    id: StepId,
    position: i64,
    turn: Option<i64>,
    role: Option<Role>,
    is_retracted: bool,
    at: Option<i64>,
    original: OriginalId,
    /// The steps of one file keep their order. All versions of the document being read are one file, `None`.
    file: Option<OriginalId>,
    start: u64,
}

impl SessionWriter<'_, '_> {
    /// Assigns the last position and its turn to a new step. Sets `disordered` if the step may belong earlier.
    pub fn place(&mut self, step: &StepRow) -> (i64, Option<i64>) {
        let follows_in_its_file = self.at_end && self.bounds.last_original == Some(self.origin.original);
        let is_newest = self.bounds.last_position == 0 || millis(step.at) > self.bounds.updated_at && step.at.is_some();
        self.bounds.disordered |= !(follows_in_its_file || is_newest);

        self.bounds.last_position += 1;
        self.bounds.last_original = Some(self.origin.original);
        // A step that only a better parser finds may lie anywhere in its file.
        self.at_end |= self.origin.pass != Pass::Reparse || self.origin.whole || self.bounds.last_position == 1;
        let number = self.turn.map(|turn| turn.number);
        let opens = opens_turn(step.role, self.turn.map(|turn| turn.opener));
        (self.bounds.last_position, if opens { Some(number.unwrap_or(0) + 1) } else { number })
    }

    /// Renumbers the session's steps and turns.
    pub fn sort_steps(&mut self) -> rusqlite::Result<()> {
        let steps = self.steps_in_order()?;
        let (mut openers, mut opener_of) = (Vec::<(StepId, Role)>::new(), HashMap::new());
        for (position, step) in (1..).zip(&steps) {
            let previous = openers.last().copied();
            if let Some(role) =
                step.role.filter(|_| !step.is_retracted && opens_turn(step.role, previous.map(|it| it.1)))
            {
                openers.push((step.id, role));
            }
            let turn = Some(openers.len() as i64).filter(|&turn| turn > 0);
            if (position, turn) != (step.position, step.turn) {
                self.db
                    .change("UPDATE steps SET position = ?, turn = ? WHERE id = ?", params![position, turn, step.id])?;
                self.writer.journal(kind_of(step.role), self.id, step.id.0)?;
                // A prompt that moves here also shortens the turn before it.
                self.writer.ended_turns.extend(previous.iter().chain(openers.last()).map(|&(id, _)| id));
            }
            opener_of.extend(openers.last().map(|&(opener, _)| (step.id, (opener, step.role))));
            self.bounds.last_original = Some(step.original);
        }
        self.bounds.last_position = steps.len() as i64;
        let openers: Vec<_> = openers.into_iter().map(|(id, _)| id).collect();
        self.renumber_turns(&openers)?;
        self.end_turns_of_document(&opener_of, openers.last().copied())?;
        self.turn = CurrentTurn::of(self.db, self.id)?;
        self.prompts_changed = true;
        Ok(())
    }

    /// Each file's steps keep their order, and the files are merged by time.
    fn steps_in_order(&self) -> rusqlite::Result<Vec<OrderedStep>> {
        let sql = "SELECT m.id, m.position, m.turn, m.role, m.withdrawn = ?2, m.at, m.original,
                       iif((SELECT name FROM originals WHERE id = m.original) = ?3, NULL, m.original), m.start
                   FROM steps m WHERE m.session = ?1 AND m.position > 0 ORDER BY m.position";
        let document_name = self.origin.whole.then_some(self.origin.name);
        let mut steps = self.db.all(sql, params![self.id, Withdrawal::Retracted as u8, document_name], |row| {
            let (id, position, turn, role, is_retracted, at, original, file, start) = row.try_into()?;
            Ok(OrderedStep { id, position, turn, role, is_retracted, at, original, file, start })
        })?;

        let positions: Vec<_> = steps.iter().map(|step| (step.id, step.position)).collect();
        let order = match (&self.sequence, &self.document) {
            (Some(sequence), _) => older_version::arrange(self.db, self.id, self.origin.original, sequence)?,
            (_, Some(document)) if document.is_reordered() => document.arrange(&positions),
            _ => positions.into_iter().map(|(id, _)| id).collect(),
        };
        let index_of: HashMap<StepId, usize> = order.into_iter().zip(0..).collect();
        steps.sort_by_cached_key(|step| (step.file, step.start, index_of[&step.id]));

        // Timestamps sometimes go backwards, so each step sorts by the latest time so far in its file.
        let mut latest = HashMap::new();
        let mut keyed: Vec<_> = (steps.into_iter())
            .map(|step| {
                let (at, index) = latest.entry(step.file).or_insert((None, 0));
                (*at, *index) = (step.at.max(*at), index_of[&step.id].max(*index));
                ((*at, *index, step.start, index_of[&step.id]), step)
            })
            .collect();
        keyed.sort_by_key(|(key, _)| *key);
        let mut steps: Vec<_> = keyed.into_iter().map(|(_, step)| step).collect();
        self.move_beside_twins(&mut steps, |step| step.id).map(|()| steps)
    }

    /// Gives each turn of a reordered document the ending that reading it from the start would.
    fn end_turns_of_document(
        &mut self,
        opener_of: &HashMap<StepId, (StepId, Option<Role>)>,
        last_opener: Option<StepId>,
    ) -> rusqlite::Result<()> {
        let Some(document) = self.document.as_ref().filter(|document| document.is_reordered()) else { return Ok(()) };
        let mut endings: Vec<(StepId, Option<Ending>)> = Vec::new();
        for entry in &document.entries {
            match (entry, endings.last_mut()) {
                (DocumentItem::Ending(marker), Some((_, ending))) => *ending = ending.or(Some(*marker)),
                (DocumentItem::Ending(_), None) => {}
                (DocumentItem::Step(id), current) => match (opener_of.get(id), current) {
                    (Some((opener, role)), Some((turn, ending))) if turn == opener => {
                        *ending = ending.filter(|_| !continues_turn(*role));
                    }
                    (found, _) => endings.extend(found.map(|&(opener, _)| (opener, None))),
                },
            }
        }
        for (turn, ending) in endings {
            let ending = ending.or((Some(turn) != last_opener).then_some(Ending::NextPrompt));
            let sql = "UPDATE turns SET ending = ?1 WHERE id = ?2 AND ending IS NOT ?1 AND NOT (?1 IS NULL AND ending = 'idle')";
            if self.db.change(sql, params![ending, turn])? > 0 {
                self.writer.ended_turns.insert(turn);
            }
        }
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
