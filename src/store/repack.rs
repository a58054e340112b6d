//! Makes up, when there is time, for what was stored in a hurry.
//!
//! After a large import it merges the full-text index, or some live append would have to merge the import's last segments.
//! It then compresses the chunks of cold files again, for size instead of speed. A trained dictionary would save a little
//! more, but every chunk would then be lost with it.

use jiff::{SignedDuration, Timestamp};
use rusqlite::params;

use super::columns::millis;
use super::wipe_index::merge_index;
use super::{Cached, ChunkReader, OriginalId, Piece, Result, Store, Writer};
use crate::sys::disk::free_space;

/// A file that has not been written for this long is cold.
const COLD_AFTER: SignedDuration = SignedDuration::from_hours(48);

/// Higher levels take twice the time to save another 1%.
const LEVEL: i32 = 9;

/// The source bytes per transaction. A live append waits for at most one.
const STEP_BYTES: u64 = 2 << 20;

/// The most pages that a transaction merges, and that it gives back.
const STEP_PAGES: i64 = 512;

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

/// The work that is left. The archive records the progress, so it can stop at any step.
#[derive(Default)]
pub(crate) struct Repack {
    index: IndexMerge,
    files: Vec<ColdFile>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum IndexMerge {
    Due,
    Begun,
    #[default]
    Done,
}

impl Repack {
    pub fn plan(store: &Store, now: Timestamp) -> Result<Self> {
        let sql = "SELECT agent, name, max(repacked_to) FROM originals o GROUP BY agent, name
                   HAVING max(written_at) < ? AND max((SELECT max(chunk) FROM pieces WHERE original = o.id)) > max(repacked_to)
                   ORDER BY min(id) DESC";
        let read = |row: &rusqlite::Row| {
            row.try_into().map(|(agent, name, repacked_to)| ColdFile { agent, name, repacked_to })
        };
        store.run(|db| {
            let is_due = db.any("SELECT 1 FROM archive WHERE has_unmerged_index", [])?;
            let index = if is_due { IndexMerge::Due } else { IndexMerge::Done };
            Ok(Self { index, files: db.all(sql, [millis(now - COLD_AFTER)], read)? })
        })
    }

    pub fn is_done(&self) -> bool {
        self.index == IndexMerge::Done && self.files.is_empty()
    }

    /// Does a little of the work in one transaction, and gives the freed pages back.
    pub fn step(&mut self, store: &Store, now: Timestamp) -> Result<()> {
        if store.wal_bytes() > MAX_WAL_BYTES || free_space(&store.path).is_some_and(|free| free < MAX_WAL_BYTES) {
            *self = Self::default();
            return Ok(());
        }
        let writer = match self.index {
            IndexMerge::Done => self.repack_chunks(store, now)?,
            _ => self.merge_index(store, now)?,
        };
        store.free_pages(STEP_PAGES)?;
        writer.commit()?;
        // The file shrinks only at a checkpoint.
        if self.is_done() { store.unless_busy(|| store.truncate_wal()) } else { Ok(()) }
    }

    fn merge_index<'s>(&mut self, store: &'s Store, now: Timestamp) -> Result<Writer<'s>> {
        let (writer, is_first) = (store.write(now)?, self.index == IndexMerge::Due);
        self.index = IndexMerge::Begun;
        if !store.run(|db| merge_index(db, if is_first { -STEP_PAGES } else { STEP_PAGES }))? {
            writer.change("UPDATE archive SET has_unmerged_index = 0", [])?;
            self.index = IndexMerge::Done;
        }
        Ok(writer)
    }

    /// Compresses before it takes the lock.
    fn repack_chunks<'s>(&mut self, store: &'s Store, now: Timestamp) -> Result<Writer<'s>> {
        let (mut bytes, mut reader, mut smaller, mut files) = (0, ChunkReader::verifying(), Vec::new(), Vec::new());
        while bytes < STEP_BYTES
            && let Some(mut file) = self.files.pop()
        {
            for (original, piece, stored_size) in store.pieces_to_repack(&file)? {
                if bytes >= STEP_BYTES {
                    self.files.push(ColdFile { agent: file.agent.clone(), name: file.name.clone(), ..file });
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
        Ok(writer)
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
