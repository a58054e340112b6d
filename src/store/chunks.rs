//! Stores the bytes of originals as zstd chunks, each with the hash of its uncompressed content.

use std::collections::{HashMap, HashSet};
use std::io;

use rusqlite::{Connection, params};
use zstd::zstd_safe::CParameter;

use super::error::Cause;
use super::{Cached, ChunkReader, Error, OriginalId, Result, Store, Writer};

/// These parameters compress transcripts nearly as well as level 2, at nearly the speed of level 1.
const TUNING: [CParameter; 4] =
    [CParameter::CompressionLevel(1), CParameter::HashLog(16), CParameter::MinMatch(6), CParameter::WindowLog(20)];

/// Larger chunks compress little better, and cost more to read one line from.
pub(crate) const CHUNK_SIZE: u64 = 1 << 20;

/// No chunk is larger. The limit keeps a damaged size from exhausting memory.
const MAX_CHUNK_SIZE: u64 = 16 * CHUNK_SIZE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ChunkHash(pub(super) [u8; 32]);

impl ChunkHash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

/// A byte range of an original, and the chunk that stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

    /// Whether it should be merged with its neighbours later, since a small chunk compresses badly.
    pub fn is_small(&self) -> bool {
        self.size < CHUNK_SIZE / 4
    }

    /// Decompresses the piece's chunk. `None` unless that gives exactly the piece's bytes.
    pub fn unpack(&self, chunk: &[u8]) -> Option<Vec<u8>> {
        let bytes = zstd::bulk::decompress(chunk, self.size.min(MAX_CHUNK_SIZE) as usize).ok()?;
        (bytes.len() as u64 == self.size && ChunkHash::of(&bytes) == self.hash).then_some(bytes)
    }
}

/// A piece to insert, with its compressed bytes unless they are already stored.
#[derive(Clone)]
pub(crate) struct Chunk {
    pub piece: Piece,
    pub(super) data: Option<Vec<u8>>,
}

impl Chunk {
    /// A piece at `start` that reuses the chunk of an earlier version of the file.
    pub fn shared(start: u64, earlier: Piece) -> Self {
        Self { piece: Piece { start, ..earlier }, data: None }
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
            let sql = "INSERT INTO pieces (original, start, size, hash, chunk, added_after)
                       VALUES (?, ?, ?, ?, ?, coalesce((SELECT max(id) FROM chunks), 0))";
            db.change(sql, params![original, piece.start, piece.size, piece.hash.0, chunk]).map(drop)
        })
    }

    /// Makes `chunks` the content of an original, and writes only the pieces that differ.
    pub(super) fn replace_pieces(&mut self, original: OriginalId, chunks: &[Chunk]) -> Result<()> {
        let mut outdated: HashMap<_, _> = self.store.pieces(original)?.into_iter().map(|it| (it.start, it)).collect();
        let mut changed = Vec::new();
        for chunk in chunks {
            if chunk.data.is_none() && outdated.get(&chunk.piece.start) == Some(&chunk.piece) {
                outdated.remove(&chunk.piece.start);
            } else {
                changed.push(chunk);
            }
        }
        for start in outdated.keys() {
            self.change("DELETE FROM pieces WHERE original = ? AND start = ?", params![original, start])?;
        }
        changed.into_iter().try_for_each(|chunk| self.add_chunk(original, chunk))?;
        self.store.run(|db| remove_unused_chunks(db, original, outdated.values().map(|piece| piece.chunk).collect()))
    }

    /// Merges runs of small pieces, which compress badly, into large ones.
    pub fn merge_pieces(&mut self, original: OriginalId, packer: &mut Packer) -> Result<()> {
        let (mut size, mut reader, mut unused) = (0, ChunkReader::verifying(), HashSet::new());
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
            self.change(
                "DELETE FROM pieces WHERE original = ? AND start >= ? AND start < ?",
                params![original, start, end],
            )?;
            unused.extend(run.iter().map(|piece| piece.chunk));
            self.add_chunk(original, &merged)?;
        }
        self.store.run(|db| remove_unused_chunks(db, original, unused))?;
        self.store.run(|db| {
            db.change("UPDATE originals SET loose = 0, version = version + 1 WHERE id = ?", [original]).map(drop)
        })
    }
}

/// Removes those of `chunks` that no version of `original`'s file uses. Chunks are never shared between files.
pub(super) fn remove_unused_chunks(
    db: &Connection,
    original: OriginalId,
    mut chunks: HashSet<i64>,
) -> rusqlite::Result<()> {
    let sql = "SELECT p.chunk FROM originals o JOIN originals version USING (agent, name)
               JOIN pieces p ON p.original = version.id WHERE o.id = ? ORDER BY version.id DESC";
    let mut statement = db.prepare_cached(sql)?;
    let mut used = statement.query([original])?;
    while !chunks.is_empty()
        && let Some(row) = used.next()?
    {
        chunks.remove(&row.get(0)?);
    }
    chunks.into_iter().try_for_each(|chunk| db.change("DELETE FROM chunks WHERE id = ?", [chunk]).map(drop))
}
