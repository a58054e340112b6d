//! Opens and ends turns.

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, params};

use super::Writer;
use super::session::SessionWriter;
use crate::model::{Ending, Role};
use crate::store::columns::{StepId, millis, time_in};
use crate::store::{Cached, OriginalId, Result, SessionId, Store};

/// A turn whose file has not been written for this long is finished.
pub(crate) const IDLE_TIMEOUT: SignedDuration = SignedDuration::from_mins(10);

/// The last turn of a session.
#[derive(Clone, Copy)]
pub(super) struct CurrentTurn {
    id: StepId,
    pub number: i64,
    pub opener: Role,
    open: bool,
    /// The idle timeout closed the turn, so an end marker may still arrive.
    idle: bool,
}

impl CurrentTurn {
    pub fn of(db: &Connection, session: SessionId) -> rusqlite::Result<Option<Self>> {
        let sql = "SELECT t.id, t.number, m.role, t.ending IS NULL, t.ending IS 'idle' FROM turns t JOIN steps m ON m.id = t.id
                   WHERE t.session = ? ORDER BY t.number DESC LIMIT 1";
        db.first(sql, [session], |row| {
            Ok(Self { id: row.get(0)?, number: row.get(1)?, opener: row.get(2)?, open: row.get(3)?, idle: row.get(4)? })
        })
    }
}

/// Whether a step opens a turn. A task does so only in a subagent, because older transcripts put tasks inside a
/// user's turn.
pub(in crate::store) fn opens_turn(role: Option<Role>, last_opener: Option<Role>) -> bool {
    match role {
        Some(Role::User | Role::Command) => true,
        Some(Role::Task) => last_opener.is_none_or(|opener| opener == Role::Task),
        _ => false,
    }
}

/// Whether a step reopens a finished turn and changes its event. System text also appears between turns, and an
/// answer only repeats part of a result.
pub(super) fn continues_turn(role: Option<Role>) -> bool {
    !matches!(role, Some(Role::System | Role::Answer))
}

impl SessionWriter<'_, '_> {
    /// Opens or reopens a turn for a step that was just appended.
    pub fn add_to_turn(&mut self, id: StepId, role: Option<Role>) -> rusqlite::Result<()> {
        if let Some(opener) = role.filter(|_| opens_turn(role, self.turn.map(|turn| turn.opener))) {
            self.end_turn(Ending::NextPrompt)?;
            let number = self.turn.map_or(1, |turn| turn.number + 1);
            self.db.change("INSERT INTO turns (id, session, number) VALUES (?, ?, ?)", params![id, self.id, number])?;
            self.turn = Some(CurrentTurn { id, number, opener, open: true, idle: false });
            self.prompts_changed = true;
        } else if let Some(turn) = self.turn.as_mut().filter(|turn| !turn.open && self.at_end && continues_turn(role)) {
            self.db.change("UPDATE turns SET ending = NULL WHERE id = ?", [turn.id])?;
            turn.open = true;
        }
        Ok(())
    }

    pub fn end_turn(&mut self, ending: Ending) -> rusqlite::Result<()> {
        if let Some(turn) = self.turn.as_mut().filter(|turn| turn.open || turn.idle) {
            self.db.change("UPDATE turns SET ending = ? WHERE id = ?", params![ending, turn.id])?;
            self.writer.ended_turns.insert(turn.id);
            (turn.open, turn.idle) = (false, false);
        }
        Ok(())
    }

    /// Applies a document's end markers to earlier turns. A reply can finish after the next prompt was queued.
    pub fn end_overtaken_turns(&mut self) -> rusqlite::Result<()> {
        let sql = "UPDATE turns SET ending = ? WHERE session = ? AND number = ? AND ending = ? RETURNING id";
        for (number, ending) in self.document.iter().flat_map(|document| &document.endings) {
            let ended = self
                .db
                .first(sql, params![ending, self.id, number, Ending::NextPrompt], |row| row.get::<_, StepId>(0))?;
            self.writer.ended_turns.extend(ended);
        }
        Ok(())
    }

    /// Schedules a new event for a finished turn after one of its steps was revised.
    pub fn turn_changed(&mut self, number: Option<i64>) -> rusqlite::Result<()> {
        let id = self.db.first(
            "SELECT id FROM turns WHERE session = ? AND number = ?",
            params![self.id, number],
            |row| row.get::<_, StepId>(0),
        )?;
        self.writer.ended_turns.extend(id);
        Ok(())
    }
}

impl Store {
    /// When the next open turn reaches the idle timeout.
    pub fn next_idle_deadline(&self) -> Result<Option<Timestamp>> {
        let sql = "SELECT min(coalesce(s.written_at, 0)) FROM turns t JOIN session_rows s ON s.id = t.session WHERE t.ending IS NULL";
        Ok(self
            .run(|db| db.one(sql, [], |row| time_in(row, 0)))?
            .and_then(|written| written.checked_add(IDLE_TIMEOUT).ok()))
    }
}

impl Writer<'_> {
    /// Moves a session's last write back, after its unchanged file turned out to be older than recorded.
    pub fn backdate_last_write(&mut self, original: OriginalId, at: Timestamp) -> Result<()> {
        let sql = "UPDATE session_rows SET written_at = ?2 WHERE id = (SELECT session FROM originals WHERE id = ?1) AND last_original = ?1 AND written_at > ?2";
        self.change(sql, params![original, millis(at)])
    }

    pub fn end_idle_turns(&mut self) -> Result<()> {
        let sql = "UPDATE turns SET ending = ? WHERE ending IS NULL
                   AND (SELECT coalesce(written_at, 0) FROM session_rows WHERE id = turns.session) <= ? RETURNING id";
        let ended = self.store.run(|db| {
            db.all(sql, params![Ending::Idle, millis(self.now - IDLE_TIMEOUT)], |row| row.get::<_, StepId>(0))
        })?;
        self.ended_turns.extend(ended);
        Ok(())
    }
}
