//! Compresses the chunks of files that are no longer written a second time, for size instead of speed.
//!
//! A trained dictionary would save a little more, but every chunk would then be lost with it.

use jiff::{SignedDuration, Timestamp};
use rusqlite::params;

use super::columns::millis;
use super::{Cached, ChunkReader, OriginalId, Piece, Result, Store};
use crate::sys::disk::free_space;

/// A file that has not been written for this long is cold.
const COLD_AFTER: SignedDuration = SignedDuration::from_hours(48);

/// Higher levels take twice the time to save another 1%.
const LEVEL: i32 = 9;

/// The source bytes per transaction. A live append waits for at most one.
const STEP_BYTES: u64 = 2 << 20;

/// A chunk is written again only if it shrinks by at least one part in this many.
const LEAST_GAIN: usize = 50;

/// Readers can keep the WAL from being reused. Repacking gives up once it is this large, or the disk has less room.
const MAX_WAL_BYTES: u64 = 32 << 20;

/// All versions of a file, which may share chunks.
struct ColdFile {
    agent: String,
    name: String,
    repacked_to: i64,
}

/// The files that are left to repack. The archive records the progress, so the work can stop at any step.
#[derive(Default)]
pub(crate) struct Repack(Vec<ColdFile>);

impl Repack {
    pub fn plan(store: &Store, now: Timestamp) -> Result<Self> {
        let sql = "SELECT agent, name, max(repacked_to) FROM originals o GROUP BY agent, name
                   HAVING max(written_at) < ? AND max((SELECT max(chunk) FROM pieces WHERE original = o.id)) > max(repacked_to)
                   ORDER BY min(id) DESC";
        let read = |row: &rusqlite::Row| {
            row.try_into().map(|(agent, name, repacked_to)| ColdFile { agent, name, repacked_to })
        };
        store.run(|db| db.all(sql, [millis(now - COLD_AFTER)], read)).map(Self)
    }

    pub fn is_done(&self) -> bool {
        self.0.is_empty()
    }

    /// Repacks a few chunks in one transaction, and gives the freed pages back. It compresses before it takes the lock.
    pub fn step(&mut self, store: &Store, now: Timestamp) -> Result<()> {
        if store.wal_bytes() > MAX_WAL_BYTES || free_space(&store.path).is_some_and(|free| free < MAX_WAL_BYTES) {
            self.0.clear();
            return Ok(());
        }
        let (mut bytes, mut reader, mut smaller, mut files) = (0, ChunkReader::verifying(), Vec::new(), Vec::new());
        while bytes < STEP_BYTES
            && let Some(mut file) = self.0.pop()
        {
            for (original, piece, stored_size) in store.pieces_to_repack(&file)? {
                if bytes >= STEP_BYTES {
                    self.0.push(ColdFile { agent: file.agent.clone(), name: file.name.clone(), ..file });
                    break;
                }
                // A damaged chunk is left as it is, for `verify` to report.
                let packed = reader.read_piece(store, &piece).ok().and_then(|it| zstd::bulk::compress(it, LEVEL).ok());
                let is_better = |data: &Vec<u8>| {
                    data.len() < stored_size - stored_size / LEAST_GAIN && piece.unpack(data).is_some()
                };
                smaller.extend(packed.filter(is_better).map(|data| (original, piece, data)));
                (bytes, file.repacked_to) = (bytes + piece.size, piece.chunk);
            }
            files.push(file);
        }
        let writer = store.write(now)?;
        for (original, Piece { start, hash, chunk, .. }, data) in smaller {
            // Another process may have scrubbed or removed the chunk meanwhile.
            let sql = "UPDATE chunks SET data = ? WHERE id = (SELECT chunk FROM pieces WHERE original = ? AND start = ? AND hash = ? AND chunk = ?)";
            writer.change(sql, params![data, original, start, hash.0, chunk])?;
        }
        for ColdFile { agent, name, repacked_to } in files {
            let sql = "UPDATE originals SET repacked_to = ? WHERE agent = ? AND name = ?";
            writer.change(sql, params![repacked_to, agent, name])?;
        }
        // The pragma returns a row for each page that it frees.
        store.run(|db| db.all("PRAGMA incremental_vacuum(512)", [], |_| Ok(())))?;
        writer.commit()?;
        // The file shrinks only at a checkpoint.
        if self.is_done() { store.unless_busy(|| store.truncate_wal()) } else { Ok(()) }
    }
}

impl Store {
    /// One piece for each of the file's chunks that is left, in the order of their ids, with the chunk's stored size.
    fn pieces_to_repack(&self, file: &ColdFile) -> Result<Vec<(OriginalId, Piece, usize)>> {
        let sql = "SELECT p.start, p.size, p.hash, p.chunk, p.original, coalesce((SELECT length(data) FROM chunks WHERE id = p.chunk), 0)
                   FROM originals o JOIN pieces p ON p.original = o.id
                   WHERE o.agent = ? AND o.name = ? AND p.chunk > ? GROUP BY p.chunk ORDER BY p.chunk";
        let read = |row: &rusqlite::Row| Ok((row.get(4)?, Piece::from_row(row)?, row.get(5)?));
        self.run(|db| db.all(sql, params![file.agent, file.name, file.repacked_to], read))
    }
}
