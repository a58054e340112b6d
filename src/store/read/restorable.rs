//! The stored files of a session.

use std::path::PathBuf;

use super::Session;
use crate::store::columns::path_in;
use crate::store::originals::originals_of_rows;
use crate::store::{Cached, OriginalId, Result, SessionId, Store};

/// One stored version of one of a session's files.
#[derive(Clone)]
pub(crate) struct SessionFile {
    pub original: OriginalId,
    pub size: u64,
    /// The path where the agent last wrote this version, or else a newer one. Untrusted.
    pub path: PathBuf,
    /// The export's name, if this is a session from an agent's database at `path`. Untrusted.
    pub part: String,
    /// The file at `path` was a zstd stream of these bytes.
    pub compressed: bool,
    /// Another version replaces this one.
    pub superseded: bool,
    /// The path relative to its root when it was first read. Untrusted.
    pub relative: PathBuf,
}

impl Store {
    /// The files of a session and of its subagents at any depth, the version that was written to last first.
    pub fn session_files(&self, session: &Session) -> Result<Vec<SessionFile>> {
        let sql = "WITH RECURSIVE tree (id) AS (
                       SELECT coalesce(host, id) FROM session_rows WHERE id = ? UNION SELECT s.id FROM tree JOIN session_rows s ON s.parent = tree.id),
                   placed AS (
                       SELECT o.id, o.name, o.session, o.size, max(o.version_at, coalesce(o.written_at, 0)) AS changed_at, f.path, f.part, f.compressed, o.relative, f.original <> o.id AS superseded, row_number() OVER (
                           PARTITION BY o.id ORDER BY version.id <> o.id, version.rank DESC, version.version_at DESC) AS choice
                       FROM tree JOIN originals o ON o.session = tree.id
                       JOIN originals version USING (agent, name)
                       JOIN original_homes home ON home.original = version.id JOIN file_states f ON f.id = home.file)
                   SELECT id, size, path, part, compressed, superseded, name, session, relative
                   FROM placed WHERE choice = 1 ORDER BY name, changed_at DESC";
        self.run(|db| {
            let mut files: Vec<(SessionFile, String, SessionId)> = db.all(sql, [session.row], |row| {
                let (original, size, path) = (row.get(0)?, row.get(1)?, path_in(row, 2)?);
                let file = SessionFile {
                    original,
                    size,
                    path,
                    part: row.get(3)?,
                    compressed: row.get(4)?,
                    superseded: row.get(5)?,
                    relative: path_in(row, 8)?,
                };
                Ok((file, row.get(6)?, row.get(7)?))
            })?;
            // A version without records, such as a file of NULs, must not supersede one that has records.
            for versions in files.chunk_by_mut(|one, next| one.1 == next.1).filter(|versions| versions.len() > 1) {
                let in_use = originals_of_rows(db, versions[0].2)?;
                let mut with_rows =
                    versions.iter().map(|(file, ..)| file).filter(|file| in_use.contains(&file.original));
                if let Some(best) =
                    with_rows.clone().next().map(|file| file.original).filter(|_| with_rows.all(|file| file.superseded))
                {
                    versions.iter_mut().for_each(|(file, ..)| file.superseded = file.original != best);
                }
            }
            Ok(files.into_iter().map(|(file, ..)| file).collect())
        })
    }
}
