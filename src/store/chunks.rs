//! Stores the bytes of originals as zstd chunks, each with the hash of its uncompressed content.

use std::io;

use rusqlite::{Connection, params};
use zstd::zstd_safe::CParameter;

use super::error::Cause;
use super::{Cached, ChunkReader, Error, OriginalId, Result, Store, Writer};

/// These parameters compress transcripts nearly as well as level 2, at nearly the speed of level 1.
const TUNING: [CParameter; 3] = [CParameter::CompressionLevel(1), CParameter::HashLog(15), CParameter::MinMatch(6)];

/// Larger chunks compress little better, and cost more to read one line from.
pub(crate) const CHUNK_SIZE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChunkHash([u8; 32]);

impl ChunkHash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

/// A byte range of an original, and the chunk that stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub start: u64,
    pub size: u64,
    pub hash: ChunkHash,
    pub(super) chunk: i64,
}

impl Piece {
    pub(super) fn from_row(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self { start: row.get(0)?, size: row.get(1)?, hash: ChunkHash(row.get(2)?), chunk: row.get(3)? })
    }

    pub fn end(&self) -> u64 {
        self.start + self.size
    }
}

/// A piece to insert, with its compressed bytes unless they are already stored.
pub(crate) struct Chunk {
    pub piece: Piece,
    data: Option<Vec<u8>>,
}

impl Chunk {
    /// A piece that reuses the chunk of an earlier version of the file.
    pub fn shared(piece: Piece) -> Self {
        Self { piece, data: None }
    }
}

/// Compresses chunks. It is reused because setting up zstd's tables costs too much for each small append.
#[derive(Default)]
pub(crate) struct Packer(zstd::bulk::Compressor<'static>);

impl Packer {
    pub fn pack(&mut self, start: u64, bytes: &[u8]) -> io::Result<Chunk> {
        TUNING.into_iter().try_for_each(|parameter| self.0.set_parameter(parameter))?;
        let mut data = self.0.compress(bytes)?;
        data.shrink_to_fit();
        Ok(Chunk {
            piece: Piece { start, size: bytes.len() as u64, hash: ChunkHash::of(bytes), chunk: 0 },
            data: Some(data),
        })
    }
}

impl Store {
    pub fn pieces(&self, original: OriginalId) -> Result<Vec<Piece>> {
        self.run(|db| {
            let sql = "SELECT start, size, hash, chunk FROM pieces WHERE original = ? ORDER BY start";
            db.all(sql, [original], Piece::from_row)
        })
    }

    /// The originals whose pieces should be merged: those with many small pieces, and those with a few that
    /// have not been written since `quiet_since`.
    pub fn fragmented(&self, quiet_since: jiff::Timestamp) -> Result<Vec<OriginalId>> {
        let sql = "SELECT id FROM originals WHERE loose >= 512 OR (loose >= 8 AND written_at <= ?)";
        self.run(|db| db.all(sql, [quiet_since.as_millisecond()], |row| row.get(0)))
    }
}

impl Writer<'_> {
    pub fn add_chunk(&mut self, original: OriginalId, Chunk { piece, data }: &Chunk) -> Result<()> {
        self.store.run(|db| {
            let chunk = match data {
                Some(data) => {
                    db.change("INSERT INTO chunks (data) VALUES (?)", [data]).map(|_| db.last_insert_rowid())?
                }
                None => piece.chunk,
            };
            let sql = "INSERT INTO pieces (original, start, size, hash, chunk) VALUES (?, ?, ?, ?, ?)";
            db.change(sql, params![original, piece.start, piece.size, piece.hash.0, chunk]).map(drop)
        })
    }

    /// Merges runs of small pieces, which compress badly, into large ones.
    pub fn merge_pieces(&mut self, original: OriginalId, packer: &mut Packer) -> Result<()> {
        let (mut size, mut reader) = (0, ChunkReader::verifying());
        let pieces = self.store.pieces(original)?;
        let runs = pieces.chunk_by(|last, next| {
            size += last.size;
            let joins = size + next.size <= CHUNK_SIZE;
            size = if joins { size } else { 0 };
            joins
        });
        for run in runs.filter(|run| run.len() > 1) {
            let (start, end) = (run[0].start, run[run.len() - 1].end());
            let mut bytes = Vec::new();
            for piece in run {
                bytes.extend_from_slice(reader.read_piece(self.store, piece)?);
            }
            let merged = packer.pack(start, &bytes).map_err(|cause| Error::new(&self.store.path, Cause::Io(cause)))?;
            self.store.run(|db| remove_pieces(db, original, start..end))?;
            self.add_chunk(original, &merged)?;
        }
        self.store.run(|db| {
            db.change("UPDATE originals SET loose = 0, version = version + 1 WHERE id = ?", [original]).map(drop)
        })
    }
}

/// Removes the pieces that start within `range`, and the chunks that nothing else uses.
pub(super) fn remove_pieces(
    db: &Connection,
    original: OriginalId,
    range: std::ops::Range<u64>,
) -> rusqlite::Result<()> {
    let sql = "DELETE FROM pieces WHERE original = ? AND start >= ? AND start < ? RETURNING start, chunk";
    let removed: Vec<(u64, i64)> = db.all(sql, params![original, range.start, range.end], |row| row.try_into())?;
    for (start, chunk) in removed {
        let sql = "DELETE FROM chunks WHERE id = ?3 AND NOT EXISTS (
                       SELECT 1 FROM originals o JOIN originals other USING (agent, name)
                       JOIN pieces p ON p.original = other.id AND p.start = ?2 WHERE o.id = ?1 AND p.chunk = ?3)";
        db.change(sql, params![original, start, chunk])?;
    }
    Ok(())
}
