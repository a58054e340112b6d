//! Decompresses the chunks of stored originals.

use std::borrow::Borrow;
use std::io::{self, Read};
use std::ops::Range;

use rusqlite::params;

use super::error::Cause;
use super::{Cached, ChunkHash, Error, OriginalId, Piece, Result, Store};

/// Decompresses one chunk at a time into a buffer that it reuses.
pub(crate) struct ChunkReader {
    verifies: bool,
    decompressor: zstd::bulk::Decompressor<'static>,
    buffer: Vec<u8>,
    /// The original and the offset at which `buffer` starts, if `read_at` filled it.
    buffered: Option<(OriginalId, u64)>,
}

impl ChunkReader {
    /// A reader that fails if a chunk is missing or does not match its hash.
    pub fn verifying() -> Self {
        Self { verifies: true, ..Self::unverified() }
    }

    /// A reader for queries. It skips the hash, which takes as long as decompressing, and reads a missing chunk as
    /// empty.
    pub fn unverified() -> Self {
        Self { verifies: false, decompressor: Default::default(), buffer: Vec::new(), buffered: None }
    }

    pub fn read_piece(&mut self, store: &Store, piece: &Piece) -> Result<&[u8]> {
        self.buffered = None;
        self.buffer.clear();
        // A damaged row can claim any size.
        (self.buffer.try_reserve(piece.size as usize))
            .map_err(|cause| Error::new(&store.path, Cause::DamagedOriginal(io::Error::other(cause))))?;
        let decompressed = store.run(|db| {
            db.first("SELECT data FROM chunks WHERE id = ?", [piece.chunk], |row| {
                Ok(self.decompressor.decompress_to_buffer(row.get_ref(0)?.as_blob()?, &mut self.buffer))
            })
        })?;
        let damage = match decompressed {
            Some(Err(cause)) => cause,
            None if self.verifies => io::Error::other("a chunk is missing"),
            _ if self.verifies && ChunkHash::of(&self.buffer) != piece.hash => {
                io::Error::other("a chunk does not match its hash")
            }
            _ => return Ok(&self.buffer),
        };
        Err(Error::new(&store.path, Cause::DamagedOriginal(damage)))
    }

    /// The bytes of an original from `offset` to the end of the piece that contains it. Empty past the original's end.
    ///
    /// Each piece is looked up when it is needed, so no transaction stays open and pieces may be merged between calls.
    pub fn read_at(&mut self, store: &Store, original: OriginalId, offset: u64) -> Result<&[u8]> {
        if self.index_of(original, offset).is_none() {
            let sql = "SELECT start, size, hash, chunk FROM pieces WHERE original = ? AND start <= ? ORDER BY start DESC LIMIT 1";
            store.snapshot(|| -> Result<()> {
                let piece = store.run(|db| db.first(sql, params![original, offset], Piece::from_row))?;
                if let Some(piece) = piece.filter(|piece| offset < piece.end()) {
                    self.read_piece(store, &piece)?;
                    self.buffered = Some((original, piece.start));
                }
                Ok(())
            })?;
        }
        Ok(self.index_of(original, offset).map_or(&[], |index| &self.buffer[index..]))
    }

    fn index_of(&self, original: OriginalId, offset: u64) -> Option<usize> {
        let (_, start) = self.buffered.filter(|(buffered, _)| *buffered == original)?;
        Some(offset.checked_sub(start)? as usize).filter(|&index| index < self.buffer.len())
    }
}

impl Store {
    /// The byte ranges of an original whose chunks can be read and match their hashes.
    pub fn intact_ranges(&self, original: OriginalId) -> Result<Vec<Range<u64>>> {
        self.snapshot(|| {
            let (mut chunks, mut ranges) = (ChunkReader::verifying(), Vec::<Range<u64>>::new());
            for piece in self.pieces(original)? {
                if chunks.read_piece(self, &piece).is_ok_and(|bytes| bytes.len() as u64 == piece.size) {
                    match ranges.last_mut() {
                        Some(last) if last.end == piece.start => last.end = piece.end(),
                        _ => ranges.push(piece.start..piece.end()),
                    }
                }
            }
            Ok(ranges)
        })
    }
}

/// Reads an original as a verified stream, with one chunk in memory at a time.
pub(crate) struct OriginalReader<S> {
    store: S,
    original: OriginalId,
    offset: u64,
    chunks: ChunkReader,
}

impl<S: Borrow<Store>> OriginalReader<S> {
    pub fn new(store: S, original: OriginalId, offset: u64) -> Self {
        Self { store, original, offset, chunks: ChunkReader::verifying() }
    }
}

impl<S: Borrow<Store>> Read for OriginalReader<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let rest = self.chunks.read_at(self.store.borrow(), self.original, self.offset);
        let length = rest.map_err(io::Error::other)?.read(buffer)?;
        self.offset += length as u64;
        Ok(length)
    }
}
