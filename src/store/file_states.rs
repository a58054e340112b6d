//! The `file_states` table: the last known state of each path, and the original that it matches.
//!
//! Everything here concerns the paths of this machine. No other path is ever `on_disk`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::params;

use super::columns::{EventKind, bytes, millis, path_in};
use super::machines::LOCAL_MACHINE;
use super::{Cached, OriginalId, Result, SessionId, Store, Writer};
use crate::model::{Digest, Source};

/// A file on disk, or one session within an agent's own database.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    pub agent: &'static str,
    pub path: PathBuf,
    /// The name under which a session of a database is exported. Empty for a plain file.
    pub part: String,
}

/// The state of a path when it was last checked.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FileState {
    pub original: Option<OriginalId>,
    pub on_disk: bool,
    pub inode: Option<Digest>,
    /// A hash of the file's size and times. `None` until the file has been read to its end.
    pub stamp: Option<Digest>,
    /// How many bytes of the original the file contains.
    pub matched_bytes: u64,
    /// The original's size when it last grew from this file. This distinguishes the agent's own file from a copy.
    pub grew_to: u64,
    /// The file's session is forgotten or its project is excluded.
    pub refused: bool,
    pub failure: Option<String>,
}

impl Store {
    pub fn file_state(&self, file: &FileId) -> Result<Option<FileState>> {
        let sql = "SELECT original, on_disk, inode, stamp, matched_bytes, grew_to, refused, failure FROM file_states WHERE agent = ? AND path = ? AND part = ? AND machine = ?";
        self.run(|db| {
            db.first(sql, params![file.agent, bytes(&file.path), file.part, LOCAL_MACHINE], |row| {
                let (original, on_disk, inode, stamp, matched_bytes, grew_to, refused, failure) = row.try_into()?;
                Ok(FileState { original, on_disk, inode, stamp, matched_bytes, grew_to, refused, failure })
            })
        })
    }

    pub(super) fn file_row(&self, file: &FileId) -> Result<Option<i64>> {
        let sql = "SELECT id FROM file_states WHERE agent = ? AND path = ? AND part = ? AND machine = ?";
        self.run(|db| db.first(sql, params![file.agent, bytes(&file.path), file.part, LOCAL_MACHINE], |row| row.get(0)))
    }

    /// The stamp of each file of an agent that was on disk at or below `root`.
    pub fn stamps_under(&self, agent: &str, root: &Path) -> Result<HashMap<PathBuf, Option<Digest>>> {
        let sql =
            "SELECT path, stamp FROM file_states WHERE agent = ?1 AND path BETWEEN ?2 AND ?3 AND part = '' AND on_disk";
        let past = [bytes(root), &[0xff]].concat();
        let stamps =
            self.run(|db| db.all(sql, params![agent, bytes(root), past], |row| Ok((path_in(row, 0)?, row.get(1)?))))?;
        Ok(stamps.into_iter().filter(|(path, _)| path.starts_with(root)).collect())
    }

    /// Every file of an agent that was on disk when it was last checked.
    pub fn paths_on_disk(&self, agent: &str) -> Result<Vec<PathBuf>> {
        let sql = "SELECT DISTINCT path FROM file_states WHERE agent = ? AND on_disk";
        self.run(|db| db.all(sql, [agent], |row| path_in(row, 0)))
    }

    /// The files of the sessions that have an open turn or were written at or after `since`.
    pub fn files_in_use(&self, since: Timestamp) -> Result<Vec<PathBuf>> {
        let sql = "SELECT DISTINCT f.path FROM session_rows s
                   CROSS JOIN originals o ON o.session = coalesce(s.host, s.id) CROSS JOIN file_states f ON f.original = o.id
                   WHERE (s.written_at >= ? OR s.id IN (SELECT session FROM turns WHERE ending IS NULL)) AND f.on_disk";
        self.run(|db| db.all(sql, [millis(since)], |row| path_in(row, 0)))
    }

    /// Whether a file or folder could not be read, for a reason other than its content.
    pub fn has_failures_to_retry(&self) -> Result<bool> {
        self.run(|db| db.any("SELECT 1 FROM file_states WHERE failure IS NOT NULL AND stamp IS NULL", []))
    }

    /// The last known stamp of each session in an agent's database.
    pub fn part_stamps(&self, database: &FileId) -> Result<HashMap<String, Option<Digest>>> {
        let sql = "SELECT part, stamp FROM file_states WHERE agent = ? AND path = ? AND part > '' AND on_disk";
        Ok(self
            .run(|db| db.all(sql, params![database.agent, bytes(&database.path)], |row| row.try_into()))?
            .into_iter()
            .collect())
    }
}

impl Writer<'_> {
    /// Saves the state of a path. `source` is `None` for a folder that could not be listed.
    pub fn save_file_state(&mut self, file: &FileId, source: Option<&Source>, now: &FileState) -> Result<()> {
        let before = self.store.file_state(file)?;
        if before.as_ref() == Some(now) {
            return Ok(());
        }
        let FileState { original, on_disk, inode, stamp, matched_bytes, grew_to, refused, failure } = now;
        let (agent, path, part, seen_at) = (file.agent, bytes(&file.path), &file.part, millis(self.now));
        if before.is_some_and(|before| (before.original, before.on_disk) == (*original, *on_disk)) {
            let sql = "UPDATE file_states SET inode = ?, stamp = ?, matched_bytes = ?, grew_to = ?, refused = ?, failure = ?, seen_at = ? WHERE agent = ? AND path = ? AND part = ? AND machine = ?";
            return self.change(
                sql,
                params![
                    inode,
                    stamp,
                    matched_bytes,
                    grew_to,
                    refused,
                    failure,
                    seen_at,
                    agent,
                    path,
                    part,
                    LOCAL_MACHINE
                ],
            );
        }
        let (rank, companion, compressed) =
            source.map(|source| (source.rank, source.companion, source.compressed)).unwrap_or_default();
        self.change(
            "INSERT OR REPLACE INTO file_states (agent, path, part, original, rank, companion, compressed, on_disk, inode, stamp, matched_bytes, grew_to, refused, failure, seen_at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![agent, path, part, original, rank, companion, compressed, on_disk, inode, stamp, matched_bytes, grew_to, refused, failure, seen_at],
        )?;
        original.map_or(Ok(()), |original| self.paths_changed(original))
    }

    /// Records that a file and all its parts are no longer on disk. The session's rows stay.
    pub fn mark_gone(&mut self, file: &FileId) -> Result<()> {
        let at_path = params![file.agent, bytes(&file.path), file.part];
        self.change(
            "DELETE FROM file_states WHERE agent = ?1 AND path = ?2 AND ?3 IN ('', part) AND original IS NULL",
            at_path,
        )?;
        let sql = "UPDATE file_states SET on_disk = 0, stamp = NULL, failure = NULL
                   WHERE agent = ?1 AND path = ?2 AND ?3 IN ('', part) AND on_disk RETURNING original";
        let originals = self.store.run(|db| db.all(sql, at_path, |row| row.get(0)))?;
        originals.into_iter().try_for_each(|original| self.paths_changed(original))
    }

    pub(super) fn paths_changed(&mut self, original: OriginalId) -> Result<()> {
        // The same inode at a new path means that the file moved, so the new row inherits `grew_to` and
        // replaces the old one. A copy has a different inode.
        self.change(
            "UPDATE file_states AS f SET grew_to = max(f.grew_to, old.grew_to) FROM file_states old
             WHERE f.original = ?1 AND old.original = ?1 AND f.on_disk AND NOT old.on_disk AND f.inode = old.inode",
            [original],
        )?;
        self.change(
            "DELETE FROM file_states WHERE original = ?1 AND NOT on_disk
             AND inode IN (SELECT inode FROM file_states WHERE original = ?1 AND on_disk)",
            [original],
        )?;
        let sql = "SELECT s.id FROM originals o JOIN session_rows s ON s.id = o.session WHERE o.id = ? AND s.visible";
        self.with(|writer, db| match db.first(sql, [original], |row| row.get::<_, SessionId>(0))? {
            Some(session) => writer.journal(EventKind::Session, session, session.0).map(drop),
            None => Ok(()),
        })
    }
}
