//! Reads the originals of another archive, and adds them to this one.

mod catalog;
mod receive;

use std::path::Path;

pub(crate) use catalog::{Catalog, Incoming};

use super::salvage::ChunkPages;
use super::{Cached, Chunk, Error, Piece, Result, Store};

/// Whether another archive may speak for this machine.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Trust {
    /// It is this archive, or a backup of it, so its local paths stay local.
    Own,
    /// None of its paths becomes a local one, whichever machine it claims to be from.
    Foreign,
}

/// An archive to take originals from. It is read in one snapshot, and never changed.
pub(crate) struct OtherArchive {
    pub(super) store: Store,
    /// Set for a damaged archive. `store` is then in memory, and has the rows that were salvaged but no chunks.
    pub(super) salvaged_chunks: Option<ChunkPages>,
}

impl OtherArchive {
    pub fn open(path: &Path) -> Result<Self> {
        let store = Store::read(path)?;
        let begin = "PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON; BEGIN";
        store.db.execute_batch(begin).map_err(|cause| Error::sqlite(path, cause))?;
        Ok(Self { store, salvaged_chunks: None })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The first fault in the pages of the tables, or in the kind of a table that is read.
    pub fn first_fault(&self) -> Result<Option<String>> {
        self.store.run(|db| {
            // A view in the place of a table could run for ever.
            let sql = "SELECT name FROM main.sqlite_schema WHERE type = 'view' AND lower(name) IN ('archive', 'machines',
                       'originals', 'pieces', 'chunks', 'file_states', 'sightings', 'session_rows', 'threads', 'tombstones',
                       'scrub_rules')";
            if let Some(name) = db.first(sql, [], |row| row.get::<_, String>(0))? {
                return Ok(Some(format!("{name} is not a table")));
            }
            // Checking the whole database would also read every word of the search index, which is not carried.
            // Chunks are left to the check of their hashes.
            let sql = "SELECT name FROM main.sqlite_schema WHERE type = 'table' AND rootpage > 0 AND name <> 'chunks'";
            for table in db.all(sql, [], |row| row.get::<_, String>(0))? {
                if !self.store.is_table_sound(&table) {
                    return Ok(Some(format!("a page of the table {table} is damaged")));
                }
            }
            Ok(None)
        })
    }

    /// The compressed bytes of a piece, unverified. `None` if they cannot be read.
    pub fn chunk(&self, piece: &Piece) -> Option<Vec<u8>> {
        match &self.salvaged_chunks {
            Some(chunks) => chunks.read(piece.chunk),
            None => self.store.db.one("SELECT data FROM chunks WHERE id = ?", [piece.chunk], |row| row.get(0)).ok(),
        }
    }

    /// Gives a chunk of this archive its compressed bytes, unless it has them.
    pub fn load(&self, chunk: &Chunk) -> Option<Chunk> {
        Some(Chunk { piece: chunk.piece, data: Some(chunk.data.clone().or_else(|| self.chunk(&chunk.piece))?) })
    }

    /// The verified bytes of a chunk, which are in this archive unless the chunk has them.
    pub fn bytes(&self, chunk: &Chunk) -> Option<Vec<u8>> {
        chunk.piece.unpack(&self.load(chunk)?.data?)
    }
}

impl Store {
    pub(super) fn is_table_sound(&self, table: &str) -> bool {
        let sql = format!("PRAGMA main.quick_check('{}')", table.replace('\'', "''"));
        self.db.query_row(&sql, [], |row| row.get::<_, String>(0)).is_ok_and(|verdict| verdict == "ok")
    }
}
