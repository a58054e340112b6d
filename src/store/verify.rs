//! Consistency checks of the archive.

use std::path::PathBuf;

use super::columns::path_in;
use super::{Cached, ChunkReader, OriginalId, Piece, Result, Store};

/// A stored original, and a path to show for it.
pub(crate) struct KeptOriginal {
    pub id: OriginalId,
    pub path: PathBuf,
}

impl Store {
    /// Runs SQLite's integrity check, and looks for rows whose original is missing.
    pub fn integrity_faults(&self) -> Result<Vec<String>> {
        let mut faults: Vec<String> = self.run(|db| db.all("PRAGMA integrity_check(20)", [], |row| row.get(0)))?;
        faults.retain(|fault| fault != "ok");
        let sql = "SELECT count(*) FROM steps WHERE original NOT IN (SELECT id FROM originals) OR result_original NOT IN (SELECT id FROM originals)";
        match self.run(|db| db.one(sql, [], |row| row.get::<_, u64>(0)))? {
            0 => {}
            orphans => faults.push(format!("{orphans} rows come from an original that is missing")),
        }
        Ok(faults)
    }

    /// The sessions that have fewer steps than were stored for them.
    pub fn sessions_with_gaps(&self) -> Result<Vec<String>> {
        let sql = "SELECT public_id FROM session_rows s WHERE last_position > (SELECT count(position) FROM steps WHERE session = s.id)";
        self.run(|db| db.all(sql, [], |row| row.get(0)))
    }

    pub fn kept_originals(&self) -> Result<Vec<KeptOriginal>> {
        let sql = "SELECT o.id, coalesce(f.path, o.relative)
                   FROM originals o LEFT JOIN file_states f ON f.original = o.id WHERE o.kept GROUP BY o.id";
        self.run(|db| db.all(sql, [], |row| Ok(KeptOriginal { id: row.get(0)?, path: path_in(row, 1)? })))
    }

    /// The files that should match a stored original: the path, whether it is compressed, and the original.
    pub fn files_on_disk(&self) -> Result<Vec<(PathBuf, bool, OriginalId)>> {
        let sql = "SELECT f.path, f.compressed, o.id FROM file_states f JOIN originals o ON o.id = f.original
                   WHERE o.kept AND f.on_disk AND f.part = '' AND NOT f.refused AND f.failure IS NULL";
        self.run(|db| db.all(sql, [], |row| Ok((path_in(row, 0)?, row.get(1)?, row.get(2)?))))
    }

    /// Whether an original's pieces cover it without a gap, and each matches its hash.
    pub fn is_intact(&self, id: OriginalId) -> Result<bool> {
        self.snapshot(|| {
            let Some(original) = self.original(id)? else { return Ok(true) };
            let mut reader = ChunkReader::verifying();
            let follows = |end, piece: &Piece| {
                (piece.start == end && reader.read_piece(self, piece).is_ok()).then_some(piece.end())
            };
            Ok(self.pieces(id)?.iter().try_fold(0, follows) == Some(original.progress.size))
        })
    }
}
