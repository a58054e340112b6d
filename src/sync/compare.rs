//! Compares a file with its stored original.

use std::io;
use std::path::Path;

use super::AgentRoot;
use super::input::{Input, read_up_to};
use crate::model::Digest;
use crate::store::{ChunkHash, ChunkReader, OriginalId, Piece, Progress, Store};
use crate::sys::stall;

const EDGE_BYTES: usize = 4096;

/// How a file compares with a stored original.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Same,
    /// The file starts with the original and has more.
    Longer,
    /// The file is a prefix of the original, with this length: it was emptied or truncated, or is a
    /// stale copy.
    Shorter(u64),
    Different,
}

/// The first and last bytes of a stored original. A longer file that still has both is assumed to have
/// been appended to.
#[derive(Default)]
pub(super) struct Edges {
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl Edges {
    /// The edges of the first `size` bytes of a file.
    pub fn read(input: &Input, size: u64) -> io::Result<Self> {
        let (mut edges, length) = (Self::default(), size.min(EDGE_BYTES as u64));
        read_up_to(&mut input.stream_from(0)?, length, &mut edges.head)?;
        read_up_to(&mut input.stream_from(size - length)?, length, &mut edges.tail)?;
        Ok(edges)
    }

    pub fn extend(&mut self, bytes: &[u8]) {
        self.head.extend_from_slice(&bytes[..bytes.len().min(EDGE_BYTES - self.head.len())]);
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(EDGE_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(EDGE_BYTES));
    }

    pub fn digests(&self) -> (Digest, Digest) {
        (Digest::of(&self.head), Digest::of(&self.tail))
    }

    pub fn matches(&self, stored: &Progress) -> bool {
        self.digests() == (stored.head, stored.tail)
    }
}

pub(super) fn compare(input: &Input, pieces: &[Piece], store: &Store) -> io::Result<Comparison> {
    Ok(hash_pieces(input, pieces)?.finish(store))
}

/// `None` if there is no regular file at the path. It does not wait for a mount that hangs.
pub(crate) fn compare_file(
    path: &Path,
    compressed: bool,
    original: OriginalId,
    store: &Store,
) -> io::Result<Option<Comparison>> {
    let pieces = store.pieces(original).map_err(io::Error::other)?;
    let (file, scrubber) = (path.to_owned(), store.scrubber().map_err(io::Error::other)?);
    let hash =
        move || Input::open(&file, compressed, &scrubber)?.map(|(input, _)| hash_pieces(&input, &pieces)).transpose();
    let hashed = stall::call(path.parent().unwrap_or(path), hash);
    let hashed = hashed.ok_or_else(|| io::Error::new(io::ErrorKind::TimedOut, AgentRoot::UNRESPONSIVE))??;
    Ok(hashed.map(|hashed| hashed.finish(store)))
}

/// What the hashes of the pieces say of a file.
enum Hashed {
    Decided(Comparison),
    /// The file ends within this piece, after these bytes of it.
    EndsIn(Piece, Vec<u8>),
}

fn hash_pieces(input: &Input, pieces: &[Piece]) -> io::Result<Hashed> {
    let (mut stream, mut bytes) = (input.stream_from(0)?, Vec::new());
    for piece in pieces {
        bytes.clear();
        if !read_up_to(&mut stream, piece.size, &mut bytes)? {
            return Ok(Hashed::EndsIn(*piece, bytes));
        }
        if ChunkHash::of(&bytes) != piece.hash {
            return Ok(Hashed::Decided(Comparison::Different));
        }
    }
    Ok(Hashed::Decided(if read_up_to(&mut stream, 1, &mut bytes)? { Comparison::Longer } else { Comparison::Same }))
}

impl Hashed {
    fn finish(self, store: &Store) -> Comparison {
        match self {
            Self::Decided(comparison) => comparison,
            Self::EndsIn(piece, bytes) => match ChunkReader::verifying().read_piece(store, &piece) {
                Ok(stored) if stored.starts_with(&bytes) => Comparison::Shorter(piece.start + bytes.len() as u64),
                _ => Comparison::Different,
            },
        }
    }
}
