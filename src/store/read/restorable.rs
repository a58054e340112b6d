//! The stored files of a session.

use std::path::PathBuf;

use super::Session;
use crate::store::columns::path_in;
use crate::store::{Cached, OriginalId, Result, Store};

/// One stored version of one of a session's files.
pub(crate) struct SessionFile {
    pub original: OriginalId,
    pub size: u64,
    /// Where it was last seen whole, or else where a newer version was. Untrusted.
    pub path: PathBuf,
    /// For the export of a session in an agent's database at `path`: its name. Untrusted.
    pub part: String,
    /// The file at `path` was a zstd stream of these bytes.
    pub compressed: bool,
    /// A newer version has taken its place.
    pub superseded: bool,
}

impl Store {
    /// The files of a session and of its subagents at any depth, newest version first.
    pub fn session_files(&self, session: &Session) -> Result<Vec<SessionFile>> {
        let sql = "WITH RECURSIVE tree (id) AS (
                       SELECT coalesce(host, id) FROM threads WHERE id = ? UNION SELECT s.id FROM tree JOIN threads s ON s.parent = tree.id),
                   placed AS (
                       SELECT o.id, o.name, o.size, f.path, f.part, f.compressed, f.original <> o.id AS superseded, row_number() OVER (
                           PARTITION BY o.id ORDER BY f.original <> o.id, f.compressed, f.part = '', f.reach DESC, f.rank DESC, f.seen_at DESC, f.id DESC) AS choice
                       FROM tree JOIN originals o ON o.session = tree.id
                       JOIN originals version ON (version.agent, version.name) = (o.agent, o.name) JOIN sightings f ON f.original = version.id)
                   SELECT id, size, path, part, compressed, superseded FROM placed WHERE choice = 1 ORDER BY superseded, name, id DESC";
        self.run(|db| {
            db.all(sql, [session.row], |row| {
                let (original, size, path) = (row.get(0)?, row.get(1)?, path_in(row, 2)?);
                Ok(SessionFile {
                    original,
                    size,
                    path,
                    part: row.get(3)?,
                    compressed: row.get(4)?,
                    superseded: row.get(5)?,
                })
            })
        })
    }
}
