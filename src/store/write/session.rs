//! Writes the rows that one part of a file yields for one session.

use jiff::Timestamp;
use rusqlite::{Connection, params};

use super::document::Document;
use super::metadata::Metadata;
use super::older_version::is_older_version;
use super::turns::CurrentTurn;
use super::{EventRef, Writer};
use crate::model::{Digest, Key, Repeats, SessionRef, StoredKey};
use crate::store::columns::{EventKind, millis};
use crate::store::machines::update_local_name;
use crate::store::rows::Item;
use crate::store::versions::Precedence;
use crate::store::{Cached, OriginalId, Result, Rows, SessionId, StepId, Yielded};

/// Where rows come from.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub agent: &'a str,
    /// The file's [`Source::name`](crate::model::Source::name).
    pub name: &'a str,
    pub original: OriginalId,
    pub repeats: Repeats,
    /// The file's bytes are stored, and belong to the first session that it names.
    pub kept: bool,
    /// The file is a document: each version contains all its records again.
    pub whole: bool,
    /// The file has [`Source::FULL_RANK`](crate::model::Source::FULL_RANK).
    pub is_full: bool,
    pub is_fallback: bool,
    pub pass: Pass,
    /// These rows reach the current end of the file.
    pub is_last: bool,
    /// When the file was last written, if these bytes are new.
    pub written_at: Option<Timestamp>,
    /// The file's own time, which may be in the future.
    pub modified_at: Option<Timestamp>,
    /// These bytes change a file that was stored before.
    pub is_growth: bool,
}

/// Why an original is being parsed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pass {
    /// These bytes were added to it.
    Append,
    /// It is a document, and these bytes replace its content.
    Rewrite,
    /// Its stored bytes are being parsed again.
    Reparse,
}

/// The columns of a session that change with almost every append. None is indexed, so saving them is cheap.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Bounds {
    pub started_at: Option<i64>,
    pub updated_at: Option<i64>,
    pub written_at: Option<i64>,
    pub active_at: Option<i64>,
    pub last_position: i64,
    /// The original that contains the step at `last_position`.
    pub last_original: Option<OriginalId>,
    /// A step that was appended may belong earlier.
    pub disordered: bool,
}

/// Writes rows to one session.
pub(super) struct SessionWriter<'w, 'a> {
    pub writer: &'w mut Writer<'a>,
    pub db: &'a Connection,
    pub origin: Origin<'w>,
    pub id: SessionId,
    pub name: String,
    pub family: Option<SessionId>,
    pub bounds: Bounds,
    pub turn: Option<CurrentTurn>,
    /// Reading has reached the session's last step, so an end marker applies to its last turn.
    pub at_end: bool,
    pub prompts_changed: bool,
    /// See [`Self::is_second_format`].
    pub is_held_back: bool,
    /// The last row of `step_runs` is known to be this session's.
    pub owns_last_run: bool,
    /// `None` for a log.
    pub document: Option<Document>,
    /// `None` for an append, which cannot tell what the file lacks.
    pub yielded: Option<&'w mut Yielded>,
    /// See [`Yielded::sequence`].
    pub sequence: Option<&'w mut Vec<StepId>>,
}

impl Writer<'_> {
    pub fn write_rows(&mut self, origin: Origin, rows: Rows, yielded: &mut Yielded) -> Result<()> {
        self.with(|writer, db| {
            let id = find_or_create_session(db, origin.agent, &rows.session)?;
            let sql = "SELECT family, started_at, updated_at, written_at, active_at, last_position, last_original, disordered FROM session_rows WHERE id = ?";
            let (family, started_at, updated_at, written_at, active_at, last_position, last_original, disordered) = db.one(sql, [id], |row| row.try_into())?;
            yielded.sessions.insert(id);
            let is_older_version = writer.is_importing && origin.kept && is_older_version(db, origin.original)?;
            let mut sequence = std::mem::take(&mut yielded.sequence);
            let session_writer = SessionWriter {
                writer,
                db,
                origin,
                id,
                name: rows.session.id.clone(),
                family,
                bounds: Bounds { started_at, updated_at, written_at, active_at, last_position, last_original, disordered },
                turn: CurrentTurn::of(db, id)?,
                at_end: last_original == Some(origin.original) && origin.pass == Pass::Append,
                prompts_changed: false, is_held_back: false,
                owns_last_run: false,
                document: origin.whole.then(|| Document::new(last_position)),
                yielded: (origin.pass != Pass::Append).then_some(&mut *yielded),
                sequence: is_older_version.then_some(&mut sequence),
            };
            session_writer.write(rows).map(|()| yielded.sequence = sequence)
        })
    }
}

impl SessionWriter<'_, '_> {
    fn write(mut self, mut rows: Rows) -> rusqlite::Result<()> {
        let (bounds, seq) = (self.bounds, self.writer.last_seq);
        let old_metadata = Metadata::of(self.db, self.id)?;
        let mut metadata = old_metadata.clone();
        self.link_original(&mut metadata, !rows.items.is_empty())?;

        metadata.visible |= rows.has_records() || rows.declares_session();
        if metadata.visible && !old_metadata.visible {
            // The session's event goes before those of its records.
            metadata.event_ref = self.writer.emit(EventKind::Session, self.id, self.id.0, EventRef::default())?;
            self.writer.stored.sessions += 1;
        }
        self.is_held_back = self.is_second_format()?;
        if !rows.items.is_empty() {
            self.check_last_step_shared()?;
        }
        if self.origin.kept && (self.at_end || !rows.items.is_empty()) {
            self.bounds.written_at = millis(self.origin.written_at).or(self.bounds.written_at);
        }
        let has_records = !rows.items.is_empty();
        let last_ending = if let Some(Item::TurnEnd(ending)) = rows.items.last() { Some(*ending) } else { None };
        for item in std::mem::take(&mut rows.items) {
            match item {
                Item::Step(step) => self.write_step(step),
                Item::Result(key, result) => self.write_result(key, result),
                Item::Usage(usage) => self.write_usage(usage),
                // The other format may be in a later turn.
                Item::TurnEnd(_) if self.is_held_back => Ok(()),
                Item::TurnEnd(ending) => {
                    self.document.iter_mut().for_each(|document| document.add_ending(ending));
                    if self.at_end { self.end_turn(ending) } else { Ok(()) }
                }
                Item::Wait(wait) => self.write_wait(wait),
                Item::PromptAnswered(call) => self.answer_prompt(call),
                Item::Retract(missing) => self.retract(missing),
                Item::Undo(undo, end) => self.withdraw(undo, end),
            }?;
        }
        self.join_formats()?;
        self.end_overtaken_turns()?;
        self.bounds.disordered |= self.document.as_ref().is_some_and(Document::is_reordered) || self.sequence.is_some();
        if self.origin.is_last && std::mem::take(&mut self.bounds.disordered) {
            self.sort_steps()?;
        }
        // A hidden step comes before its twin, so a last step from this file shows that it is ahead of the other format.
        let is_ahead =
            self.is_held_back && self.origin.is_last && self.bounds.last_original == Some(self.origin.original);
        if let Some(ending) = last_ending.filter(|_| is_ahead) {
            self.end_turn(ending)?;
        }
        if self.origin.is_last {
            self.announce_waits()?;
        }
        rows.limits.values().try_for_each(|limit| self.write_limit(limit))?;
        self.bounds.started_at = self.bounds.started_at.into_iter().chain(millis(rows.first_at)).min();
        self.bounds.updated_at = self.bounds.updated_at.max(millis(rows.last_at));
        self.record_activity(rows.last_at, has_records)?;
        self.date_responses(&rows, has_records, bounds.started_at.is_some())?;
        self.name_models(&rows, has_records)?;

        self.apply_facts(&mut metadata, &rows)?;
        if metadata.is_subagent() && (self.prompts_changed || !old_metadata.is_subagent()) {
            self.mark_first_prompt_as_task()?;
        }
        if metadata != old_metadata {
            self.save_metadata(metadata, &old_metadata)?;
        }
        if self.bounds.started_at != bounds.started_at {
            self.family_changed();
        }
        self.save_bounds(bounds, old_metadata.visible && self.writer.last_seq == seq)
    }

    fn save_bounds(&mut self, before: Bounds, lacks_journal_entry: bool) -> rusqlite::Result<()> {
        let Bounds { started_at, updated_at, written_at, active_at, last_position, last_original, disordered } =
            self.bounds;
        if self.bounds != before {
            let sql = "UPDATE session_rows SET started_at = ?, updated_at = ?, written_at = ?, active_at = ?, last_position = ?, last_original = ?, disordered = ? WHERE id = ?";
            self.db.change(
                sql,
                params![
                    started_at,
                    updated_at,
                    written_at,
                    active_at,
                    last_position,
                    last_original,
                    disordered,
                    self.id
                ],
            )?;
        }
        if lacks_journal_entry && (started_at, updated_at) != (before.started_at, before.updated_at) {
            self.writer.journal(EventKind::Session, self.id, self.id.0)?;
        }
        Ok(())
    }

    fn link_original(&mut self, metadata: &mut Metadata, has_records: bool) -> rusqlite::Result<()> {
        if !self.origin.kept {
            return Ok(());
        }
        let original = self.origin.original;
        match self.db.one("SELECT session FROM originals WHERE id = ?", [original], |row| row.get(0))? {
            None => {
                self.db.change("UPDATE originals SET session = ? WHERE id = ?", params![self.id, original])?;
                metadata.host = None;
                let sql = "SELECT session FROM originals WHERE agent = ? AND name = ? AND session <> ?";
                let file = params![self.origin.agent, self.origin.name, self.id];
                if let Some(earlier) = self.db.first(sql, file, |row| row.get(0))? {
                    self.replace_stand_in(earlier)?;
                }
                // A new file may change the session's `path`. A new version of a known file does not.
                let replaces = "SELECT 1 FROM originals o WHERE agent = ? AND name = ?
                                AND NOT EXISTS (SELECT 1 FROM file_states WHERE original = o.id)";
                if metadata.visible
                    && self.origin.pass != Pass::Rewrite
                    && !self.db.any(replaces, [self.origin.agent, self.origin.name])?
                {
                    self.writer.journal(EventKind::Session, self.id, self.id.0)?;
                }
            }
            Some(owner) if self.replace_stand_in(owner)? => {}
            Some(owner)
                if owner != self.id
                    && has_records
                    && !self.db.any("SELECT 1 FROM originals WHERE session = ?", [self.id])? =>
            {
                metadata.host = metadata.host.or(Some(owner));
            }
            Some(_) => {}
        }
        Ok(())
    }

    /// The stored key of the next record. Each call counts one more occurrence of a content key.
    pub fn next_key(&mut self, key: Key) -> rusqlite::Result<StoredKey> {
        let Key::Content(content) = key else { return Ok(self.key(key)) };
        if let Some(document) = &mut self.document {
            return Ok(key.stored(self.origin.agent, &self.name, document.count(content)));
        }
        let at = params![self.origin.original, Digest::of(&self.name).and_digest(content)];
        let mut occurrence = 1;
        if self.db.change("INSERT OR IGNORE INTO occurrences (original, key, count) VALUES (?, ?, 1)", at)? == 0 {
            let sql = "UPDATE occurrences SET count = count + 1 WHERE original = ? AND key = ? RETURNING count";
            occurrence = self.db.one(sql, at, |row| row.get(0))?;
        }
        Ok(key.stored(self.origin.agent, &self.name, occurrence))
    }

    pub fn key(&self, key: Key) -> StoredKey {
        key.stored(self.origin.agent, &self.name, 1)
    }

    /// The precedence of the file being read, and that of the original which a row comes from.
    pub fn precedences(&self, other: OriginalId) -> rusqlite::Result<(Precedence, Precedence)> {
        if other == self.origin.original {
            return Ok(Default::default());
        }
        Ok((Precedence::of(self.db, self.origin.original)?, Precedence::of(self.db, other)?))
    }

    /// Whether the line at `start` takes precedence over the line that a row comes from.
    ///
    /// This is a total order, so rereading lines in any order changes nothing.
    pub fn outranks(&self, start: u64, other: OriginalId, other_start: u64) -> rusqlite::Result<bool> {
        if other != self.origin.original {
            return self.precedences(other).map(|(ours, theirs)| ours > theirs);
        }
        Ok(match self.origin.repeats {
            Repeats::Replace => start >= other_start,
            Repeats::Drop => start <= other_start,
        })
    }
}

/// Finds or creates a session's row. A new row is an invisible placeholder.
pub(in crate::store) fn find_or_create_session(
    db: &Connection,
    agent: &str,
    session: &SessionRef,
) -> rusqlite::Result<SessionId> {
    if let Some(id) =
        db.first("SELECT id FROM session_rows WHERE agent = ? AND name = ?", [agent, &session.id], |row| row.get(0))?
    {
        return Ok(id);
    }
    let mut public_id = session.id.clone();
    while db.any("SELECT 1 FROM session_rows WHERE public_id = ?", [&public_id])? {
        public_id = format!("{agent}:{public_id}");
    }
    db.change(
        "INSERT INTO session_rows (id, public_id, agent, name, native_id, machine_name, first_read_at)
         VALUES ((SELECT session FROM next_ids), ?, ?, ?, ?, ?, ?)",
        params![public_id, agent, session.id, session.native_id, update_local_name(db)?, millis(Timestamp::now())],
    )?;
    Ok(SessionId(db.last_insert_rowid()))
}
