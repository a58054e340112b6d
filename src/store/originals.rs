//! The versions of a file's content, and how far each is stored and parsed.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Connection, Row, params};

use super::chunks::remove_pieces;
use super::columns::{bytes, millis, path_in};
use super::{Cached, OriginalId, Result, SessionId, Store, Writer};
use crate::model::{Digest, Problem, Problems, Source};

/// One version of a file's content.
#[derive(Clone, Debug)]
pub(crate) struct Original {
    pub id: OriginalId,
    pub agent: String,
    /// The file's path relative to its root when it was first read.
    pub relative: PathBuf,
    /// Whether the bytes are stored. An index of many sessions' titles is only parsed.
    pub kept: bool,
    /// The version of the parser that produced its rows, or 0 if it must be parsed again.
    pub parser: u32,
    /// Reparsing failed, so the file must be read from disk again.
    pub broken: bool,
    pub progress: Progress,
}

/// How far an original is stored and parsed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Progress {
    pub size: u64,
    /// Hashes of the first bytes, and of those just before `size`.
    pub head: Digest,
    pub tail: Digest,
    /// The number of bytes parsed. Less than `size` while the last line is incomplete.
    pub parsed: u64,
    pub lines: u64,
    pub state: Option<String>,
}

/// Changes whenever any version of a file is written, which reveals a concurrent sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Generation(Option<OriginalId>, Option<i64>);

const ORIGINAL: &str =
    "o.id, o.agent, o.relative, o.kept, o.parser, o.size, o.head, o.tail, o.parsed, o.lines, o.state, o.broken";

impl Original {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let progress = Progress {
            size: row.get(5)?,
            head: row.get(6)?,
            tail: row.get(7)?,
            parsed: row.get(8)?,
            lines: row.get(9)?,
            state: row.get(10)?,
        };
        Ok(Self {
            id: row.get(0)?,
            agent: row.get(1)?,
            relative: path_in(row, 2)?,
            kept: row.get(3)?,
            parser: row.get(4)?,
            broken: row.get(11)?,
            progress,
        })
    }
}

impl Store {
    pub fn original(&self, id: OriginalId) -> Result<Option<Original>> {
        self.run(|db| db.first(&format!("SELECT {ORIGINAL} FROM originals o WHERE o.id = ?"), [id], Original::from_row))
    }

    /// The versions of a file that a path matches or last matched, newest first.
    pub fn originals_with_a_path(&self, agent: &str, name: &str) -> Result<Vec<Original>> {
        let sql = format!(
            "SELECT {ORIGINAL} FROM originals o WHERE o.agent = ? AND o.name = ?
             AND EXISTS (SELECT 1 FROM file_states WHERE original = o.id) ORDER BY o.id DESC"
        );
        self.run(|db| db.all(&sql, [agent, name], Original::from_row))
    }

    /// An agent's stored originals that a different parser version read, oldest first.
    pub fn stale_originals(&self, agent: &str, parser: u32) -> Result<Vec<Original>> {
        let sql = format!(
            "SELECT {ORIGINAL} FROM originals o WHERE o.agent = ? AND o.parser <> ? AND o.kept AND NOT o.broken ORDER BY o.name, o.id"
        );
        self.run(|db| db.all(&sql, params![agent, parser], Original::from_row))
    }

    pub fn generation(&self, agent: &str, name: &str) -> Result<Generation> {
        let sql = "SELECT max(id), sum(version) FROM originals WHERE agent = ? AND name = ?";
        self.run(|db| db.one(sql, [agent, name], |row| Ok(Generation(row.get(0)?, row.get(1)?))))
    }
}

impl Writer<'_> {
    /// Adds a version of a file. A secondary copy, such as an old backup, can add records but never overrides one.
    pub fn add_original(
        &mut self,
        agent: &str,
        relative: &Path,
        source: &Source,
        parser: u32,
        is_secondary_copy: bool,
    ) -> Result<OriginalId> {
        let rank = 2 * u16::from(source.rank) + u16::from(!is_secondary_copy);
        let sql = "INSERT INTO originals (agent, name, relative, rank, kept, parser) VALUES (?, ?, ?, ?, ?, ?)";
        self.change(sql, params![agent, source.name, bytes(relative), rank, source.shape.is_kept(), parser])?;
        Ok(OriginalId(self.store.db.last_insert_rowid()))
    }

    pub fn save_progress(
        &mut self,
        id: OriginalId,
        progress: &Progress,
        small_pieces: usize,
        written_at: Option<Timestamp>,
    ) -> Result<()> {
        let Progress { size, head, tail, parsed, lines, state } = progress;
        let sql = "UPDATE originals SET version = version + 1, size = ?, head = ?, tail = ?, parsed = ?, lines = ?, state = ?,
                   loose = loose + ?, written_at = coalesce(?, written_at) WHERE id = ?";
        self.change(sql, params![size, head, tail, parsed, lines, state, small_pieces, millis(written_at), id])
    }

    /// Prepares to parse a stored original from its start. It stays stale until `mark_parsed`.
    pub fn rewind_original(&mut self, id: OriginalId) -> Result<()> {
        self.store.run(|db| clear_parse_state(db, id))?;
        self.change("UPDATE originals SET parser = 0, damaged = 0, unknown = 0 WHERE id = ?", [id])
    }

    pub fn mark_parsed(&mut self, id: OriginalId, parser: u32) -> Result<()> {
        self.change("UPDATE originals SET version = version + 1, parser = ? WHERE id = ?", params![parser, id])
    }

    pub fn mark_broken(&mut self, id: OriginalId) -> Result<()> {
        self.change("UPDATE originals SET version = version + 1, broken = 1 WHERE id = ?", [id])
    }

    /// Makes the next sync reparse every original and compare every file with its original.
    pub fn mark_all_stale(&mut self) -> Result<()> {
        self.change("UPDATE originals SET parser = 0, broken = 0, version = version + 1", [])?;
        self.change("UPDATE file_states SET stamp = NULL, inode = NULL WHERE on_disk", [])
    }

    pub fn add_problems(&mut self, id: OriginalId, problems: &Problems) -> Result<()> {
        if problems.located.is_empty() {
            return Ok(());
        }
        for Problem { kind, line, detail, digest } in &problems.located {
            let sql = "INSERT OR IGNORE INTO problems (original, line, kind, detail, digest) SELECT ?1, ?2, ?3, ?4, ?6
                       WHERE (SELECT count(*) FROM problems WHERE original = ?1 AND kind = ?3) < ?5";
            self.change(sql, params![id, line, kind, detail, Problems::MAX_LOCATED, digest])?;
        }
        let sql = "UPDATE originals SET damaged = damaged + ?, unknown = unknown + ? WHERE id = ?";
        self.change(sql, params![problems.damaged, problems.unknown, id])
    }

    /// Removes the earlier versions of the file that `newest` replaces. A version stays if a path still matches
    /// it, if a row comes from it, or if it has an unparsed line that `newest` lacks.
    pub fn supersede(&mut self, newest: OriginalId) -> Result<()> {
        self.store.run(|db| {
            // A file that was overwritten with garbage names no session, so it takes the previous version's.
            let sql = "UPDATE originals AS o SET session = (SELECT session FROM originals WHERE (agent, name) = (o.agent, o.name)
                       AND session IS NOT NULL ORDER BY id DESC) WHERE id = ? AND session IS NULL";
            db.change(sql, [newest])?;
            let sql = "SELECT o.id, o.session FROM originals new JOIN originals o USING (agent, name) WHERE new.id = ?1
                       AND NOT EXISTS (SELECT 1 FROM file_states WHERE original = o.id)
                       AND NOT (o.kept AND (o.damaged + o.unknown > new.damaged + new.unknown OR EXISTS (
                           SELECT digest FROM problems WHERE original = o.id EXCEPT SELECT digest FROM problems WHERE original = ?1)))";
            let mut in_use: HashMap<SessionId, HashSet<OriginalId>> = HashMap::new();
            for (original, session) in db.all(sql, [newest], |row| <(OriginalId, Option<SessionId>)>::try_from(row))? {
                if let Some(session) = session.filter(|session| !in_use.contains_key(session)) {
                    in_use.insert(session, originals_of_rows(db, session)?);
                }
                if !session.is_some_and(|session| in_use[&session].contains(&original)) {
                    remove_original(db, original)?;
                }
            }
            Ok(())
        })
    }
}

pub(super) fn originals_of_rows(db: &Connection, session: SessionId) -> rusqlite::Result<HashSet<OriginalId>> {
    let sql = "WITH held (id) AS (SELECT ?1 UNION SELECT id FROM session_rows WHERE host = ?1)
               SELECT original FROM steps WHERE session IN held UNION SELECT result_original FROM steps WHERE session IN held
               UNION SELECT original FROM responses WHERE session IN held";
    Ok(db.all(sql, [session], |row| row.get::<_, Option<OriginalId>>(0))?.into_iter().flatten().collect())
}

fn clear_parse_state(db: &Connection, id: OriginalId) -> rusqlite::Result<()> {
    db.change("DELETE FROM occurrences WHERE original = ?", [id])?;
    db.change("DELETE FROM problems WHERE original = ?", [id]).map(drop)
}

pub(super) fn remove_original(db: &Connection, id: OriginalId) -> rusqlite::Result<()> {
    clear_parse_state(db, id)?;
    remove_pieces(db, id, 0..i64::MAX.cast_unsigned())?;
    db.change("DELETE FROM file_states WHERE original = ?", [id])?;
    db.change("DELETE FROM originals WHERE id = ?", [id]).map(drop)
}
