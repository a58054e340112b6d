//! Adds versions of a file, ranks them, and drops those that hold nothing of their own.
//!
//! A rewritten log becomes a new original. A rewritten document is updated in place, so that its unchanged rows
//! need no write. Its previous version moves to a new original, if anything still needs it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, params};

use super::columns::{bytes, millis};
use super::originals::{originals_of_rows, remove_originals};
use super::{Cached, Chunk, FileId, OriginalId, Result, SessionId, StepId, Writer};
use crate::model::{Digest, Source};

/// A version of a file that is about to be stored.
pub(crate) struct NewVersion<'a> {
    pub file: &'a FileId,
    pub relative: &'a Path,
    pub source: &'a Source,
    pub parser: u32,
    pub written_at: Timestamp,
    /// A hash of its first bytes.
    pub head: Digest,
    /// A secondary copy, such as an old backup, can add records but never overrides one.
    pub is_secondary_copy: bool,
}

/// Decides between originals that disagree: the greater wins. It uses no rowid, so it is the same in any archive.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Precedence {
    pub rank: u16,
    /// When the source wrote the version, then a hash of its content.
    pub version: (i64, i64),
}

impl Precedence {
    /// An original that has been dropped comes below all others.
    pub fn of(db: &Connection, id: OriginalId) -> rusqlite::Result<Self> {
        let sql = "SELECT rank, version_at, version_hash FROM originals WHERE id = ?";
        let found = db.first(sql, [id], |row| Ok(Self { rank: row.get(0)?, version: (row.get(1)?, row.get(2)?) }))?;
        Ok(found.unwrap_or_default())
    }
}

/// The rows that one pass over a whole original has yielded.
#[derive(Default)]
pub(crate) struct Yielded {
    pub(super) sessions: BTreeSet<SessionId>,
    pub(super) steps: HashSet<StepId>,
    pub(super) results: HashSet<StepId>,
    pub(super) responses: HashSet<i64>,
    /// The steps in the file's order, if a newer version of it was parsed first.
    pub(super) sequence: Vec<StepId>,
}

/// The rows of one session that come from an original, but that a pass over it did not yield.
#[derive(Default)]
pub(super) struct Missing {
    pub steps: Vec<StepId>,
    pub results: Vec<StepId>,
    pub responses: Vec<i64>,
}

impl Yielded {
    /// `owner` is the original whose `session` names the session that the file belonged to before the pass.
    pub(super) fn missing(
        &self,
        db: &Connection,
        original: OriginalId,
        owner: OriginalId,
    ) -> rusqlite::Result<BTreeMap<SessionId, Missing>> {
        let sql =
            "SELECT s.id FROM originals o JOIN session_rows s ON s.id = o.session OR s.host = o.session WHERE o.id = ?";
        let mut sessions = self.sessions.clone();
        sessions.extend(db.all(sql, [owner], |row| row.get::<_, SessionId>(0))?);

        let mut by_session = BTreeMap::new();
        for session in sessions {
            let mut missing = Missing::default();
            let sql =
                "SELECT id, original IS ?2, result_original IS ?2 FROM steps WHERE session = ?1 ORDER BY position";
            for (id, has_step, has_result) in db.all(sql, params![session, original], |row| row.try_into())? {
                missing.steps.extend(Some(id).filter(|id| has_step && !self.steps.contains(id)));
                missing.results.extend(Some(id).filter(|id| has_result && !self.results.contains(id)));
            }
            let sql = "SELECT id FROM responses WHERE session = ? AND original = ?";
            missing.responses = db.all(sql, params![session, original], |row| row.get(0))?;
            missing.responses.retain(|id| !self.responses.contains(id));
            by_session.insert(session, missing);
        }
        Ok(by_session)
    }
}

impl Writer<'_> {
    pub fn add_original(&mut self, version: &NewVersion) -> Result<OriginalId> {
        let NewVersion { file, relative, source, parser, .. } = version;
        self.with(|_, db| {
            let (rank, at, hash) = version.precedence(db)?;
            let sql = "INSERT INTO originals (agent, name, relative, kept, parser, newest_parser, rank, version_at, version_hash)
                       VALUES (?, ?, ?, ?, ?5, ?5, ?, ?, ?)";
            db.change(sql, params![file.agent, source.name, bytes(relative), source.shape.is_kept(), parser, rank, at, hash])?;
            Ok(OriginalId(db.last_insert_rowid()))
        })
    }

    /// Keeps a version for good.
    pub fn pin(&mut self, original: OriginalId) -> Result<()> {
        self.with(|_, db| pin(db, original))
    }

    /// Starts to rewrite a document in place. Returns the new original that describes its previous version.
    pub fn begin_rewrite(&mut self, original: OriginalId, version: &NewVersion) -> Result<OriginalId> {
        let previous = self.begin_rewrite_of_end(original, version)?;
        self.change("UPDATE problems SET original = ?2 WHERE original = ?1", [original, previous])?;
        self.change("DELETE FROM occurrences WHERE original = ?", [original])?;
        self.change("UPDATE originals SET damaged = 0, unknown = 0 WHERE id = ?", [original]).map(|()| previous)
    }

    /// Like `begin_rewrite`, but what was found in the document's earlier bytes stays valid.
    pub fn begin_rewrite_of_end(&mut self, original: OriginalId, version: &NewVersion) -> Result<OriginalId> {
        const COLUMNS: &str =
            "agent, name, relative, rank, kept, session, version, parser, newest_parser, broken, size, head, tail,
                               parsed, lines, damaged, unknown, written_at, state, version_at, version_hash, pinned, lost_bytes";
        let file = self.store.file_row(version.file)?;
        self.with(|_, db| {
            db.change(
                &format!("INSERT INTO originals ({COLUMNS}) SELECT {COLUMNS} FROM originals WHERE id = ?"),
                [original],
            )?;
            let previous = OriginalId(db.last_insert_rowid());
            // Copies at other paths still have the previous content.
            let sql = "UPDATE file_states SET original = ?2 WHERE original = ?1 AND id IS NOT ?3";
            db.change(sql, params![original, previous, file])?;

            let (rank, at, hash) = version.precedence(db)?;
            let sql = "UPDATE originals SET relative = ?, rank = ?, version_at = ?, version_hash = ?, session = NULL,
                       loose = 0, pinned = 0, lost_bytes = 0 WHERE id = ?";
            db.change(sql, params![bytes(version.relative), rank, at, hash, original])?;
            Ok(previous)
        })
    }

    /// Hands `previous` the rows that the new version lacks, then stores the new version's bytes.
    pub fn finish_rewrite(
        &mut self,
        original: OriginalId,
        previous: OriginalId,
        chunks: &[Chunk],
        yielded: &Yielded,
    ) -> Result<()> {
        self.with(|_, db| {
            for Missing { steps, results, responses } in yielded.missing(db, original, previous)?.into_values() {
                for id in steps {
                    db.change("UPDATE steps SET original = ? WHERE id = ?", params![previous, id])?;
                }
                for id in results {
                    db.change("UPDATE steps SET result_original = ? WHERE id = ?", params![previous, id])?;
                }
                for id in responses {
                    db.change("UPDATE responses SET original = ? WHERE id = ?", params![previous, id])?;
                }
            }
            move_pin(db, original, previous)
        })?;
        self.supersede(original)?;
        self.store_rewrite(original, previous, chunks)
    }

    /// Like `finish_rewrite`, for a new version that is known to lack no row. It does not visit the session's rows.
    pub fn finish_rewrite_of_end(
        &mut self,
        original: OriginalId,
        previous: OriginalId,
        chunks: &[Chunk],
    ) -> Result<()> {
        self.store.run(|db| {
            move_pin(db, original, previous)?;
            let is_replaced = replaced_versions(db, original)?.iter().any(|(id, _)| *id == previous);
            remove_originals(db, is_replaced.then_some(previous).as_slice())
        })?;
        self.store_rewrite(original, previous, chunks)
    }

    /// `previous` gets the old pieces, unless it has been removed.
    fn store_rewrite(&mut self, original: OriginalId, previous: OriginalId, chunks: &[Chunk]) -> Result<()> {
        self.change(
            "INSERT INTO pieces (original, start, size, hash, chunk, added_after)
             SELECT o.id, p.start, p.size, p.hash, p.chunk, coalesce((SELECT max(id) FROM chunks), 0)
             FROM originals o, pieces p WHERE o.id = ? AND p.original = ?",
            [previous, original],
        )?;
        self.replace_pieces(original, chunks)
    }

    /// Removes the earlier versions of the file that `newest` replaces. A version stays if it is pinned, if a path
    /// still matches it, if a row comes from it, or if it has an unparsed line that `newest` lacks.
    pub fn supersede(&mut self, newest: OriginalId) -> Result<()> {
        self.store.run(|db| {
            let (mut in_use, mut unused) = (HashMap::<SessionId, HashSet<OriginalId>>::new(), Vec::new());
            for (original, session) in replaced_versions(db, newest)? {
                if let Some(session) = session.filter(|session| !in_use.contains_key(session)) {
                    in_use.insert(session, originals_of_rows(db, session)?);
                }
                if !session.is_some_and(|session| in_use[&session].contains(&original)) {
                    unused.push(original);
                }
            }
            remove_originals(db, &unused)
        })
    }
}

/// The versions of `newest`'s file that only a row could still need, each with its session.
fn replaced_versions(db: &Connection, newest: OriginalId) -> rusqlite::Result<Vec<(OriginalId, Option<SessionId>)>> {
    // A file that was overwritten with garbage names no session, so it takes the previous version's.
    let sql =
        "UPDATE originals AS o SET session = (SELECT session FROM originals WHERE (agent, name) = (o.agent, o.name)
               AND session IS NOT NULL ORDER BY version_at DESC) WHERE id = ? AND session IS NULL";
    db.change(sql, [newest])?;
    // Much of a file yields no rows, so only its size shows that it has lost some. A few bytes come and go
    // with each time stamp or status.
    let sql = "UPDATE originals AS o SET pinned = 1 FROM originals new WHERE new.id = ? AND (o.agent, o.name) = (new.agent, new.name)
               AND o.kept AND NOT o.pinned AND o.size - new.size > min(o.size / 10, 64)";
    db.change(sql, [newest])?;
    let sql = "SELECT o.id, o.session FROM originals new JOIN originals o USING (agent, name) WHERE new.id = ?1 AND NOT o.pinned
               AND o.pending_import IS NULL
               AND NOT EXISTS (SELECT 1 FROM file_states WHERE original = o.id)
               AND NOT (o.kept AND (o.damaged + o.unknown > new.damaged + new.unknown OR EXISTS (
                   SELECT digest FROM problems WHERE original = o.id EXCEPT SELECT digest FROM problems WHERE original = ?1)))";
    db.all(sql, [newest], |row| row.try_into())
}

/// Rows that lost content in a rewrite have pinned the id that they still point at, which now means the new version.
fn move_pin(db: &Connection, original: OriginalId, previous: OriginalId) -> rusqlite::Result<()> {
    let was_pinned = db.change("UPDATE originals SET pinned = 0 WHERE id = ? AND pinned", [original])? > 0;
    if was_pinned { pin(db, previous) } else { Ok(()) }
}

pub(super) fn pin(db: &Connection, original: OriginalId) -> rusqlite::Result<()> {
    db.change("UPDATE originals SET pinned = 1 WHERE id = ? AND kept AND NOT pinned", [original]).map(drop)
}

impl NewVersion<'_> {
    /// The values of `rank`, `version_at` and `version_hash`.
    fn precedence(&self, db: &Connection) -> rusqlite::Result<(u16, Option<i64>, Digest)> {
        // A rewrite must win even if it keeps an old modification time, or the clock has gone back.
        let sql =
            "SELECT max(max(version_at, coalesce(written_at, 0))) + 1 FROM originals WHERE agent = ? AND name = ?";
        let after_last: Option<i64> = db.one(sql, [self.file.agent, &self.source.name], |row| row.get(0))?;
        let rank = 2 * u16::from(self.source.rank) + u16::from(!self.is_secondary_copy);
        Ok((rank, millis(self.written_at).max(after_last), self.head.and(&self.source.name)))
    }
}
