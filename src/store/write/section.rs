//! Writes one session's share of a stretch of a file.

use std::cmp::Ordering;

use jiff::Timestamp;
use rusqlite::{Connection, params};

use super::description::Description;
use super::turns::CurrentTurn;
use super::{EventRef, Writer};
use crate::model::{Digest, Key, Repeats, SessionRef, StoredKey};
use crate::store::columns::{EventKind, millis};
use crate::store::rows::Item;
use crate::store::{Cached, OriginalId, Result, Rows, SessionId};

/// Where rows come from.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub agent: &'a str,
    /// The file's [`Source::name`](crate::model::Source::name).
    pub name: &'a str,
    pub original: OriginalId,
    pub repeats: Repeats,
    /// The file's bytes are kept, and belong to the first session that it names.
    pub kept: bool,
    /// The file is a document, each version of which says everything again.
    pub whole: bool,
    /// The stored original is being parsed again.
    pub replay: bool,
    /// These are the file's last rows, for now.
    pub is_last: bool,
    /// When the file was last written, if these bytes are new.
    pub written_at: Option<Timestamp>,
}

/// What changes with almost every append. Saving it touches no index.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Extent {
    pub started_at: Option<i64>,
    pub updated_at: Option<i64>,
    pub written_at: Option<i64>,
    pub last_position: i64,
    /// Where the step at `last_position` comes from.
    pub last_original: Option<OriginalId>,
    /// A step was placed last that may belong earlier.
    pub disordered: bool,
}

/// A session while rows are being written to it.
pub(super) struct Section<'w, 'a> {
    pub writer: &'w mut Writer<'a>,
    pub db: &'a Connection,
    pub origin: Origin<'w>,
    pub id: SessionId,
    pub name: String,
    pub family: Option<SessionId>,
    pub extent: Extent,
    pub turn: Option<CurrentTurn>,
    /// Reading has reached the session's last step, so an end marker is about its last turn.
    pub at_end: bool,
    pub prompts_changed: bool,
}

impl Writer<'_> {
    pub fn write_rows(&mut self, origin: Origin, rows: Rows) -> Result<()> {
        self.with(|writer, db| {
            let id = thread_id(db, origin.agent, &rows.session)?;
            let sql = "SELECT family, started_at, updated_at, written_at, last_position, last_original, disordered FROM threads WHERE id = ?";
            let (family, started_at, updated_at, written_at, last_position, last_original, disordered) = db.one(sql, [id], |row| row.try_into())?;
            let section = Section {
                writer,
                db,
                origin,
                id,
                name: rows.session.id.clone(),
                family,
                extent: Extent { started_at, updated_at, written_at, last_position, last_original, disordered },
                turn: CurrentTurn::of(db, id)?,
                at_end: last_original == Some(origin.original) && !origin.replay,
                prompts_changed: false,
            };
            section.write(rows)
        })
    }
}

impl Section<'_, '_> {
    fn write(mut self, rows: Rows) -> rusqlite::Result<()> {
        let (extent, seq) = (self.extent, self.writer.last_seq);
        let described = Description::of(self.db, self.id)?;
        let mut description = described.clone();
        self.claim_original(&mut description, !rows.items.is_empty())?;

        description.visible |=
            rows.items.iter().any(|item| matches!(item, Item::Step(_) | Item::Usage(_))) || rows.says_it_exists();
        if description.visible && !described.visible {
            // The session's event goes before those of its records.
            description.announced =
                self.writer.announce(EventKind::Session, self.id, self.id.0, EventRef::default())?;
            self.writer.stored.sessions += 1;
        }
        if !rows.items.is_empty() {
            self.check_last_step_shared()?;
        }
        if self.origin.kept && (self.at_end || !rows.items.is_empty()) {
            self.extent.written_at = millis(self.origin.written_at).or(self.extent.written_at);
        }
        for item in rows.items {
            match item {
                Item::Step(step) => self.write_step(step),
                Item::Result(key, result) => self.write_result(key, result),
                Item::Usage(usage) => self.write_usage(usage),
                Item::TurnEnd(ending) if self.at_end => self.end_turn(ending),
                Item::TurnEnd(_) => Ok(()),
                Item::Undo(undo, end) => self.withdraw(undo, end),
            }?;
        }
        if self.origin.is_last && std::mem::take(&mut self.extent.disordered) {
            self.restore_order()?;
        }
        self.extent.started_at = self.extent.started_at.into_iter().chain(millis(rows.first_at)).min();
        self.extent.updated_at = self.extent.updated_at.max(millis(rows.last_at));

        self.describe(&mut description, rows.facts)?;
        if description.is_subagent() && (self.prompts_changed || !described.is_subagent()) {
            self.take_opening_for_task()?;
        }
        if description != described {
            self.save_description(description, &described)?;
        }
        if self.extent.started_at != extent.started_at {
            self.family_changed();
        }
        self.save_extent(extent, described.visible && self.writer.last_seq == seq)
    }

    fn save_extent(&mut self, before: Extent, unjournalled: bool) -> rusqlite::Result<()> {
        let Extent { started_at, updated_at, written_at, last_position, last_original, disordered } = self.extent;
        if self.extent != before {
            let sql = "UPDATE threads SET started_at = ?, updated_at = ?, written_at = ?, last_position = ?, last_original = ?, disordered = ? WHERE id = ?";
            self.db.change(
                sql,
                params![started_at, updated_at, written_at, last_position, last_original, disordered, self.id],
            )?;
        }
        if unjournalled && (started_at, updated_at) != (before.started_at, before.updated_at) {
            self.writer.journal(EventKind::Session, self.id, self.id.0)?;
        }
        Ok(())
    }

    fn claim_original(&mut self, description: &mut Description, has_records: bool) -> rusqlite::Result<()> {
        if !self.origin.kept {
            return Ok(());
        }
        let original = self.origin.original;
        match self.db.one("SELECT session FROM originals WHERE id = ?", [original], |row| row.get(0))? {
            None => {
                self.db.change("UPDATE originals SET session = ? WHERE id = ?", params![self.id, original])?;
                description.host = None;
                // The session's `path` may now be this file's, unless that was merely rewritten.
                let replaces = "SELECT 1 FROM originals o WHERE agent = ? AND name = ?
                                AND NOT EXISTS (SELECT 1 FROM sightings WHERE original = o.id)";
                if description.visible && !self.db.any(replaces, [self.origin.agent, self.origin.name])? {
                    self.writer.journal(EventKind::Session, self.id, self.id.0)?;
                }
            }
            Some(owner)
                if owner != self.id
                    && has_records
                    && !self.db.any("SELECT 1 FROM originals WHERE session = ?", [self.id])? =>
            {
                description.host = description.host.or(Some(owner));
            }
            Some(_) => {}
        }
        Ok(())
    }

    /// Each call counts one more occurrence of a content key.
    pub fn next_key(&self, key: Key) -> rusqlite::Result<StoredKey> {
        let Key::Content(content) = key else { return Ok(self.key(key)) };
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

    /// How the file being read ranks against the one that a row comes from.
    pub fn rank_against(&self, other: OriginalId) -> rusqlite::Result<Ordering> {
        let rank = |id| self.db.first("SELECT rank FROM originals WHERE id = ?", [id], |row| row.get::<_, u16>(0));
        Ok(rank(self.origin.original)?.cmp(&rank(other)?))
    }

    /// Whether the line at `start` has the last word over the one that a row comes from.
    ///
    /// This is a total order, so reading any of them again, in any order, changes nothing.
    pub fn outranks(&self, start: u64, other: OriginalId, other_start: u64) -> rusqlite::Result<bool> {
        if other != self.origin.original {
            return Ok(self.rank_against(other)?.then(self.origin.original.cmp(&other)).is_gt());
        }
        Ok(match self.origin.repeats {
            Repeats::Replace => start >= other_start,
            Repeats::Drop => start <= other_start,
        })
    }
}

/// Finds or makes a session's row. A new one is not visible yet.
pub(super) fn thread_id(db: &Connection, agent: &str, session: &SessionRef) -> rusqlite::Result<SessionId> {
    if let Some(id) =
        db.first("SELECT id FROM threads WHERE agent = ? AND name = ?", [agent, &session.id], |row| row.get(0))?
    {
        return Ok(id);
    }
    let mut public_id = session.id.clone();
    while db.any("SELECT 1 FROM threads WHERE public_id = ?", [&public_id])? {
        public_id = format!("{agent}:{public_id}");
    }
    db.change(
        "INSERT INTO threads (public_id, agent, name, native_id) VALUES (?, ?, ?, ?)",
        [&public_id, agent, &session.id, &session.native_id],
    )?;
    Ok(SessionId(db.last_insert_rowid()))
}
