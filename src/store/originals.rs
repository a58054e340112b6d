//! The stored content of files, and how far each original is stored and parsed.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::{Connection, Row, params};

use super::chunks::remove_unused_chunks;
use super::columns::{millis, path_in, time_in};
use super::{Cached, OriginalId, Result, SessionId, Store, Writer};
use crate::model::{Digest, Problem, Problems};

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
    /// The highest parser version that has read it.
    pub newest_parser: u32,
    /// Reparsing failed, so the file must be read from disk again.
    pub broken: bool,
    /// Bytes from another archive are not parsed yet, and this parser version can read on from `progress.parsed`.
    pub pending_import: Option<u32>,
    pub written_at: Option<Timestamp>,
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

/// Changes whenever any version of a file is written or a secret is scrubbed, which makes a plan outdated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Generation(u64, Option<OriginalId>, Option<i64>);

const ORIGINAL: &str = "o.id, o.agent, o.relative, o.kept, o.parser, o.size, o.head, o.tail, o.parsed, o.lines, o.state, o.broken, max(o.parser, o.newest_parser), o.pending_import, o.written_at";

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
            newest_parser: row.get(12)?,
            pending_import: row.get(13)?,
            written_at: time_in(row, 14)?,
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
             AND EXISTS (SELECT 1 FROM file_states WHERE original = o.id) ORDER BY o.version_at DESC"
        );
        self.run(|db| db.all(&sql, [agent, name], Original::from_row))
    }

    /// How many bytes of this version a repair could not save.
    pub fn lost_bytes(&self, id: OriginalId) -> Result<u64> {
        self.run(|db| db.one("SELECT lost_bytes FROM originals WHERE id = ?", [id], |row| row.get(0)))
    }

    /// All stored versions of a file, newest first.
    pub fn versions(&self, agent: &str, name: &str) -> Result<Vec<Original>> {
        let sql = format!(
            "SELECT {ORIGINAL} FROM originals o WHERE o.agent = ? AND o.name = ? AND o.kept
             ORDER BY o.version_at DESC, o.version_hash DESC"
        );
        self.run(|db| db.all(&sql, [agent, name], Original::from_row))
    }

    /// An agent's stored originals that an older parser read, oldest first.
    pub fn stale_originals(&self, agent: &str, parser: u32) -> Result<Vec<Original>> {
        let sql = format!(
            "SELECT {ORIGINAL} FROM originals o WHERE o.agent = ?1 AND o.parser < ?2 AND o.newest_parser <= ?2
             AND o.kept AND NOT o.broken ORDER BY o.name, o.version_at"
        );
        self.run(|db| db.all(&sql, params![agent, parser], Original::from_row))
    }

    pub fn generation(&self, agent: &str, name: &str) -> Result<Generation> {
        let sql = "SELECT count(*), max(id), coalesce(sum(version), 0) + (SELECT count(*) FROM scrub_rules) FROM originals WHERE agent = ? AND name = ?";
        self.run(|db| db.one(sql, [agent, name], |row| Ok(Generation(row.get(0)?, row.get(1)?, row.get(2)?))))
    }
}

impl Writer<'_> {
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
    pub fn rewind_original(&mut self, id: OriginalId, parser: u32) -> Result<()> {
        self.store.run(|db| clear_parse_state(db, id))?;
        let sql = "UPDATE originals SET parser = 0, newest_parser = ?, damaged = 0, unknown = 0 WHERE id = ?";
        self.change(sql, params![parser, id])
    }

    pub fn mark_parsed(&mut self, id: OriginalId, parser: u32) -> Result<()> {
        let sql = "UPDATE originals SET version = version + 1, parser = ?, pending_import = NULL WHERE id = ?";
        self.change(sql, params![parser, id])
    }

    pub fn mark_broken(&mut self, id: OriginalId) -> Result<()> {
        self.change("UPDATE originals SET version = version + 1, broken = 1 WHERE id = ?", [id])
    }

    /// Makes the next sync reparse every original and compare every file with its original.
    pub fn mark_all_stale(&mut self) -> Result<()> {
        self.change("UPDATE originals SET parser = 0, broken = 0, version = version + 1", [])?;
        self.change("UPDATE session_rows SET needs_lookup = 1 WHERE repository IS NULL", [])?;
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

pub(super) fn remove_originals(db: &Connection, ids: &[OriginalId]) -> rusqlite::Result<()> {
    // Chunks are checked once for each file, because a check reads the pieces of all its versions.
    let mut by_file: HashMap<(String, String), (OriginalId, HashSet<i64>)> = HashMap::new();
    for &id in ids {
        let file = db.one("SELECT agent, name FROM originals WHERE id = ?", [id], |row| row.try_into())?;
        let chunks =
            db.all("DELETE FROM pieces WHERE original = ? RETURNING chunk", [id], |row| row.get::<_, i64>(0))?;
        by_file.entry(file).or_insert((id, HashSet::new())).1.extend(chunks);
    }
    by_file.into_values().try_for_each(|(id, chunks)| remove_unused_chunks(db, id, chunks))?;
    for &id in ids {
        clear_parse_state(db, id)?;
        db.change("DELETE FROM file_states WHERE original = ?", [id])?;
        db.change("DELETE FROM originals WHERE id = ?", [id])?;
    }
    Ok(())
}
