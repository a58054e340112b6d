//! Upserts messages, calls and results by key. An unchanged row raises no event.

use rusqlite::{Row, params};

use super::session::{Pass, SessionWriter};
use super::{EventRef, IndexChange};
use crate::model::{CallStatus, Digest, Key, Role, StoredKey, Undo};
use crate::store::columns::{EventKind, StepId, millis};
use crate::store::rows::{ResultRow, StepRow, Words};
use crate::store::versions::pin;
use crate::store::{Cached, OriginalId};

/// The values of `steps.withdrawn`.
#[derive(Clone, Copy, PartialEq, strum::FromRepr)]
#[repr(u8)]
pub(super) enum Withdrawal {
    None,
    /// The transcript records that the step was undone.
    Undone,
    /// The current parser does not yield the step. It opens no turn, and any record with its key replaces it.
    Retracted,
}

/// The columns of a stored step that decide whether a new record replaces or changes it.
struct StoredStep {
    id: StepId,
    /// `None` if only the call's result has been read.
    placement: Option<Placement>,
    result: Option<StoredResult>,
    declared_copy: bool,
    event_ref: EventRef,
}

struct Placement {
    position: i64,
    turn: Option<i64>,
    digest: Digest,
    original: OriginalId,
    start: u64,
    revised_start: Option<u64>,
    withdrawal: Withdrawal,
    is_compaction: bool,
}

struct StoredResult {
    original: OriginalId,
    start: u64,
    bytes: Option<u64>,
    outcome: (CallStatus, Option<i64>, Digest),
}

impl StoredStep {
    const QUERY: &str =
        "SELECT id, declared_copy, event, revision, position, turn, digest, original, start, revised_start,
                         result_original, result_start, status, exit_code, result_digest, withdrawn, result_bytes,
                         is_compaction FROM steps WHERE session = ? AND key = ?";

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let placement = |position| -> rusqlite::Result<_> {
            Ok(Placement {
                position,
                turn: row.get(5)?,
                digest: row.get(6)?,
                original: row.get(7)?,
                start: row.get(8)?,
                revised_start: row.get(9)?,
                withdrawal: Withdrawal::from_repr(row.get(15)?).unwrap_or(Withdrawal::Undone),
                is_compaction: row.get(17)?,
            })
        };
        let result = |original| -> rusqlite::Result<_> {
            Ok(StoredResult {
                original,
                start: row.get(11)?,
                bytes: row.get(16)?,
                outcome: (row.get(12)?, row.get(13)?, row.get(14)?),
            })
        };
        Ok(Self {
            id: row.get(0)?,
            declared_copy: row.get(1)?,
            event_ref: EventRef { event: row.get(2)?, revision: row.get(3)? },
            placement: row.get::<_, Option<i64>>(4)?.map(placement).transpose()?,
            result: row.get::<_, Option<OriginalId>>(10)?.map(result).transpose()?,
        })
    }
}

impl SessionWriter<'_, '_> {
    pub fn write_step(&mut self, mut step: StepRow) -> rusqlite::Result<()> {
        if let Some(key) = self.key_if_new(&step)? {
            return self.insert_step(key, step);
        }
        let key = self.step_key(&step)?;
        let key = self.key_before_scrub(key, Some(&step))?;
        let existing = self.db.first(StoredStep::QUERY, params![self.id, key], StoredStep::from_row)?;
        step.inherited |= self.is_held_back && existing.as_ref().is_none_or(|existing| existing.declared_copy);
        let Some(existing) = existing else { return self.insert_step(key, step) };
        let is_first_of_pass = self.yielded.as_mut().is_some_and(|yielded| yielded.steps.insert(existing.id));
        let (role, result) = (step.role, step.result.take());
        let inherited = step.inherited;
        let mut changed = match &existing.placement {
            Some(placement) => self.revise_step(&existing, placement, step, is_first_of_pass)?,
            None => self.complete_call(existing.id, step).map(|()| true)?,
        };
        if let Some(result) = &result {
            changed |= self.set_result(&existing, result)?;
        }
        if changed {
            let has_event = !inherited && (role.is_some() || result.is_some() || existing.result.is_some());
            self.count(kind_of(role));
            self.step_changed(key, &existing, kind_of(role), has_event)?;
        }
        Ok(())
    }

    pub fn write_result(&mut self, key: Key, result: ResultRow) -> rusqlite::Result<()> {
        let key = self.key_before_scrub(self.result_key(key)?, None)?;
        let row = params![self.writer.new_step_id()?, self.id, key];
        if self.db.change("INSERT OR IGNORE INTO steps (id, session, key) VALUES (?, ?, ?)", row)? > 0 {
            self.add_to_run(StepId(self.db.last_insert_rowid()))?;
        }
        let existing = self.db.one(StoredStep::QUERY, params![self.id, key], StoredStep::from_row)?;
        if self.set_result(&existing, &result)? && existing.placement.is_some() {
            self.writer.stored.late_results += 1;
            self.step_changed(key, &existing, EventKind::ToolCall, !existing.declared_copy)?;
        }
        Ok(())
    }

    fn insert_step(&mut self, key: StoredKey, step: StepRow) -> rusqlite::Result<()> {
        let (position, turn) = self.place(&step);
        let (call, result) = (step.call.as_ref(), step.result.as_ref());
        let has_event = !step.inherited && (call.is_none() || result.is_some());
        let event = has_event.then_some(self.writer.last_seq + 1);
        self.db.change(
            "INSERT INTO steps (id, session, key, position, turn, role, kind, inherited, declared_copy, at, digest, event, revision,
                original, start, revised_start, result_original, result_start, status, exit_code, result_at, result_bytes, result_digest,
                response, model, call_id, name, target, result, text)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                self.writer.new_step_id()?,
                self.id,
                key,
                position,
                turn,
                step.role,
                call.map(|call| call.kind),
                step.inherited,
                step.inherited,
                millis(step.at),
                step.digest,
                event,
                has_event,
                self.origin.original,
                step.start,
                step.revised_start,
                result.map(|_| self.origin.original),
                result.map(|result| result.start),
                result.map(|result| result.status),
                result.and_then(|result| result.exit_code),
                result.and_then(|result| millis(result.at)),
                result.and_then(|result| result.bytes),
                result.map(|result| result.digest),
                call.and_then(|call| call.response).map(|response| self.key(response.reused())),
                step.model,
                call.map(|call| &call.call_id),
                call.map(|call| &call.name),
                call.map(|call| &call.target),
                result.map(|result| &result.ends),
                step.text,
            ],
        )?;
        let id = StepId(self.db.last_insert_rowid());
        self.add_to_run(id)?;
        self.add_edits(id, call.map_or(&[], |call| &call.edits))?;
        if let Some(applied) = result.and_then(|result| result.applied.as_ref()) {
            self.set_applied(id, Some(applied))?;
        }
        if step.is_compaction {
            self.set_compaction(id, true)?;
        }
        if let Some(yielded) = &mut self.yielded {
            yielded.steps.insert(id);
            yielded.results.extend(result.map(|_| id));
        }
        self.writer.journal(kind_of(step.role), self.id, id.0)?;
        self.count(kind_of(step.role));
        // Without a time, unrelated sessions can begin with the same record.
        if position == 1 && step.at.is_some() && matches!(step.key.plain(), Key::Global(_)) {
            self.set_first_record(key.0.and_digest(step.digest))?;
        }
        self.check_shared(key)?;
        self.after_append(id, step)
    }

    /// Adds the call to a row that has only its result.
    fn complete_call(&mut self, id: StepId, step: StepRow) -> rusqlite::Result<()> {
        let (position, turn) = self.place(&step);
        self.db.change("UPDATE steps SET position = ?, turn = ? WHERE id = ?", params![position, turn, id])?;
        self.set_origin(id, step.start, step.revised_start)?;
        self.set_content(id, &step)?;
        self.after_append(id, step)
    }

    fn after_append(&mut self, id: StepId, step: StepRow) -> rusqlite::Result<()> {
        self.document.iter_mut().for_each(|document| document.add_step(id, self.bounds.last_position));
        self.sequence.iter_mut().for_each(|sequence| sequence.push(id));
        if !self.is_held_back {
            self.add_to_turn(id, step.role)?;
        }
        self.document.iter_mut().for_each(|document| document.enter_turn(self.turn.map(|it| it.number), step.role));
        self.index(id, step);
        Ok(())
    }

    fn revise_step(
        &mut self,
        existing: &StoredStep,
        placement: &Placement,
        step: StepRow,
        is_first_of_pass: bool,
    ) -> rusqlite::Result<bool> {
        let is_last = placement.position == self.bounds.last_position;
        self.at_end |= is_last;
        self.sequence.iter_mut().for_each(|sequence| sequence.push(existing.id));
        let written = step.revised_start.unwrap_or(step.start);
        let last_written = placement.revised_start.unwrap_or(placement.start);
        let is_retracted = placement.withdrawal == Withdrawal::Retracted && !(self.is_held_back && step.inherited);
        let wins = is_retracted || self.outranks(written, placement.original, last_written)?;
        self.document.iter_mut().for_each(|document| document.enter_turn(placement.turn.filter(|_| wins), step.role));
        if !wins {
            return Ok(false);
        }
        self.document.iter_mut().for_each(|document| document.add_step(existing.id, placement.position));
        // An undone step is restored if a later line or a later version of a document contains it.
        let is_same_file = placement.original == self.origin.original && self.origin.pass != Pass::Rewrite;
        let is_later = if is_same_file { written > last_written } else { self.origin.whole };
        let restored = is_retracted || placement.withdrawal == Withdrawal::Undone && is_later && !step.is_undone;
        if is_retracted {
            self.bounds.disordered = true;
            self.family_changed();
        }
        if restored {
            self.db.change("UPDATE steps SET withdrawn = 0 WHERE id = ?", [existing.id])?;
            self.turn_changed(placement.turn)?;
        }
        // A reparse may find that the row's first line was another record.
        let start = if is_same_file && !is_first_of_pass { placement.start.min(step.start) } else { step.start };
        self.bounds.disordered |= is_same_file && start > placement.start;
        let revised_start = Some(written).filter(|&written| written != start);
        if (self.origin.original, start, revised_start)
            != (placement.original, placement.start, placement.revised_start)
        {
            self.set_origin(existing.id, start, revised_start)?;
        }
        if is_last {
            self.bounds.last_original = Some(self.origin.original);
        }
        if step.is_compaction != placement.is_compaction {
            self.set_compaction(existing.id, step.is_compaction)?;
            // The session's saved costs depend on it, since a compaction is no cache rebuild.
            self.writer.journal(EventKind::Session, self.id, self.id.0)?;
        }
        if step.digest == placement.digest && step.inherited == existing.declared_copy {
            // A newer parser may find other edits in the same input.
            if let Some(call) = step.call.as_ref().filter(|_| self.origin.pass == Pass::Reparse) {
                self.replace_edits(existing.id, &call.edits)?;
            }
            return Ok(restored);
        }

        let (role, text): (Option<Role>, String) =
            self.db.one("SELECT role, text FROM steps WHERE id = ?", [existing.id], |row| row.try_into())?;
        // Prose that streams only grows at its end. A call's input grows inside its brackets.
        let only_grew = step.text.starts_with(&text) || role.is_none() && step.text.len() > text.len();
        if !only_grew {
            self.keep_version(placement.original)?;
        }
        self.writer.index_changes.push(IndexChange::Remove(existing.id));
        self.set_content(existing.id, &step)?;
        self.bounds.disordered |= role != step.role;
        self.prompts_changed |= matches!(step.role, Some(Role::User | Role::Task | Role::Command));
        self.turn_changed(placement.turn)?;
        self.index(existing.id, step);
        Ok(true)
    }

    /// Pins the version that a row comes from, before another version replaces some of the row's content.
    pub fn keep_version(&self, original: OriginalId) -> rusqlite::Result<()> {
        let is_replaced = original != self.origin.original || self.origin.pass == Pass::Rewrite;
        if is_replaced { pin(self.db, original) } else { Ok(()) }
    }

    fn set_origin(&self, id: StepId, start: u64, revised_start: Option<u64>) -> rusqlite::Result<()> {
        let sql = "UPDATE steps SET original = ?, start = ?, revised_start = ? WHERE id = ?";
        self.db.change(sql, params![self.origin.original, start, revised_start, id]).map(drop)
    }

    fn set_compaction(&self, id: StepId, is_compaction: bool) -> rusqlite::Result<()> {
        self.db.change("UPDATE steps SET is_compaction = ? WHERE id = ?", params![is_compaction, id]).map(drop)
    }

    fn set_content(&self, id: StepId, step: &StepRow) -> rusqlite::Result<()> {
        let call = step.call.as_ref();
        self.db.change(
            "UPDATE steps SET role = ?, kind = ?, at = ?, digest = ?, response = ?, model = ?, call_id = ?, name = ?, target = ?, text = ?,
             inherited = ?11 OR inherited AND NOT declared_copy, declared_copy = ?11 WHERE id = ?",
            params![
                step.role,
                call.map(|call| call.kind),
                millis(step.at),
                step.digest,
                call.and_then(|call| call.response).map(|response| self.key(response.reused())),
                step.model,
                call.map(|call| &call.call_id),
                call.map(|call| &call.name),
                call.map(|call| &call.target),
                step.text,
                step.inherited,
                id,
            ],
        )?;
        self.replace_edits(id, call.map_or(&[], |call| &call.edits))
    }

    /// Returns whether the outcome is new.
    fn set_result(&mut self, existing: &StoredStep, result: &ResultRow) -> rusqlite::Result<bool> {
        self.yielded.iter_mut().for_each(|yielded| yielded.results.extend([existing.id]));
        let ResultRow { start, at, status, exit_code, bytes, digest, ends, applied } = result;
        let mut changed = true;
        if let Some(before) = &existing.result {
            changed = before.outcome != (*status, *exit_code, *digest);
            let moved = (before.original, before.start) != (self.origin.original, *start);
            let is_reparse = self.origin.pass == Pass::Reparse && applied.is_some();
            if !(changed || moved || is_reparse) || !self.outranks(*start, before.original, before.start)? {
                return Ok(false);
            }
            if before.outcome.2 != *digest && before.bytes >= *bytes {
                self.keep_version(before.original)?;
            }
        }
        self.db.change(
            "UPDATE steps SET result_original = ?, result_start = ?, result_at = ?, status = ?, exit_code = ?, result_bytes = ?,
             result_digest = ?, result = ? WHERE id = ?",
            params![self.origin.original, start, millis(*at), status, exit_code, bytes, digest, ends, existing.id],
        )?;
        self.set_applied(existing.id, applied.as_ref())?;
        Ok(changed)
    }

    fn step_changed(
        &mut self,
        key: StoredKey,
        existing: &StoredStep,
        kind: EventKind,
        has_event: bool,
    ) -> rusqlite::Result<()> {
        self.check_shared(key)?;
        self.record_change(existing.id, kind, has_event.then_some(existing.event_ref))
    }

    pub fn record_change(&mut self, id: StepId, kind: EventKind, event_ref: Option<EventRef>) -> rusqlite::Result<()> {
        let Some(before) = event_ref else {
            return self.writer.journal(kind, self.id, id.0).map(drop);
        };
        let EventRef { event, revision } = self.writer.emit(kind, self.id, id.0, before)?;
        self.db.change("UPDATE steps SET event = ?, revision = ? WHERE id = ?", params![event, revision, id]).map(drop)
    }

    /// Changes the role of a subagent's first prompt from `user` to `task`. The parser cannot always do this,
    /// because another file may be the only one to say that the session is a subagent.
    pub fn mark_first_prompt_as_task(&mut self) -> rusqlite::Result<()> {
        let sql = "UPDATE steps SET role = 'task' WHERE session = ? AND position = 1 AND role = 'user' RETURNING id, turn, event, revision";
        let first: Option<(StepId, Option<i64>, Option<i64>, i64)> =
            self.db.first(sql, [self.id], |row| row.try_into())?;
        let Some((id, turn, event, revision)) = first else { return Ok(()) };
        self.turn_changed(turn)?;
        self.record_change(id, EventKind::Message, event.map(|_| EventRef { event, revision }))
    }

    /// Withdraws the steps that this file last wrote between the undo's target and the offset `end`.
    pub fn withdraw(&mut self, undo: Undo, end: u64) -> rusqlite::Result<()> {
        let position_of = |key| {
            let step = self.db.first(StoredStep::QUERY, params![self.id, self.key(key)], StoredStep::from_row)?;
            Ok::<_, rusqlite::Error>(step.and_then(|step| Some(step.placement?.position)))
        };
        // A position that is NULL matches no step.
        let (start, end, first, last) = match undo {
            Undo::Absent | Undo::AbsentAfterStart => return self.withdraw_absent(undo == Undo::AbsentAfterStart),
            Undo::FromOffset(start) => (start, end, Some(0), Some(i64::MAX)),
            Undo::FromRecord(key) => (0, end, position_of(key)?, Some(i64::MAX)),
            Undo::Only(key) => position_of(key).map(|position| (0, end + 1, position, position))?,
        };
        let sql = "UPDATE steps SET withdrawn = 1 WHERE session = ? AND position BETWEEN ? AND ? AND original = ?
                   AND coalesce(revised_start, start) >= ? AND coalesce(revised_start, start) < ? AND NOT withdrawn RETURNING id, role, event, revision";
        let mut withdrawn: Vec<(StepId, Option<Role>, Option<i64>, i64)> =
            self.db.all(sql, params![self.id, first, last, self.origin.original, start, end], |row| row.try_into())?;
        withdrawn.sort_by_key(|(id, ..)| *id);
        for (id, role, event, revision) in withdrawn {
            self.record_change(id, kind_of(role), event.map(|_| EventRef { event, revision }))?;
        }
        Ok(())
    }

    pub fn withdraw_step(&mut self, id: StepId) -> rusqlite::Result<()> {
        let sql = "UPDATE steps SET withdrawn = 1 WHERE id = ? RETURNING role, event, revision";
        let (role, event, revision): (_, Option<i64>, _) = self.db.one(sql, [id], |row| row.try_into())?;
        self.record_change(id, kind_of(role), event.map(|_| EventRef { event, revision }))
    }

    /// Starts a run at a new step, unless the step before it is this session's too.
    fn add_to_run(&mut self, step: StepId) -> rusqlite::Result<()> {
        if std::mem::replace(&mut self.owns_last_run, true) {
            return Ok(());
        }
        let sql = "SELECT session FROM step_runs ORDER BY first_step DESC LIMIT 1";
        if self.db.first(sql, [], |row| row.get(0))? != Some(self.id) {
            self.db.change("INSERT INTO step_runs VALUES (?, ?)", params![step, self.id])?;
        }
        Ok(())
    }

    fn index(&mut self, id: StepId, step: StepRow) {
        let words = match step.words {
            Words::None => return,
            Words::Text => step.text,
            Words::Other(words) => words,
        };
        self.writer.index_changes.push(IndexChange::Add(id, words));
    }

    fn count(&mut self, kind: EventKind) {
        let stored = &mut self.writer.stored;
        *(if kind == EventKind::Message { &mut stored.messages } else { &mut stored.tool_calls }) += 1;
    }
}

pub(super) fn kind_of(role: Option<Role>) -> EventKind {
    if role.is_some() { EventKind::Message } else { EventKind::ToolCall }
}
