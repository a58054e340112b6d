//! The bytes of an original on their way from one archive to another.

use std::io::{self, Cursor, Read};

use crate::model::Scrubber;
use crate::store::{Chunk, ChunkHash, OriginalId, OriginalReader, OtherArchive, Packer, Piece, Store};
use crate::sync::Comparison;

pub(super) struct Content<'a> {
    pub from: &'a OtherArchive,
    /// They cover the content without a gap. A chunk without bytes is unchanged, and has them in `from`.
    pub chunks: Vec<Chunk>,
}

impl<'a> Content<'a> {
    pub fn of(from: &'a OtherArchive, pieces: &[Piece]) -> Self {
        Self { from, chunks: pieces.iter().map(|piece| Chunk::shared(piece.start, *piece)).collect() }
    }

    pub fn size(&self) -> u64 {
        self.chunks.last().map_or(0, |chunk| chunk.piece.end())
    }

    pub fn bytes(&self, chunk: &Chunk) -> io::Result<Vec<u8>> {
        self.from.bytes(chunk).ok_or_else(unreadable)
    }

    /// Overwrites secrets. Only the chunks that have one are compressed again.
    pub fn scrub(&mut self, scrubber: &Scrubber, packer: &mut Packer) -> io::Result<()> {
        if scrubber.rules().is_empty() {
            return Ok(());
        }
        let mut scrubbed = scrubber.reader(ContentReader { content: self, next: 0, current: Cursor::default() });
        let (mut changed, mut bytes) = (Vec::new(), Vec::new());
        for (index, Chunk { piece, .. }) in self.chunks.iter().enumerate() {
            bytes.resize(piece.size as usize, 0);
            scrubbed.read_exact(&mut bytes)?;
            if ChunkHash::of(&bytes) != piece.hash {
                changed.push((index, packer.pack(piece.start, &bytes)?));
            }
        }
        changed.into_iter().for_each(|(index, chunk)| self.chunks[index] = chunk);
        Ok(())
    }

    /// How this compares with a stored original. Chunks that both have cut alike are compared by their hashes.
    pub fn compare(&self, store: &Store, original: OriginalId, pieces: &[Piece]) -> io::Result<Comparison> {
        let (size, stored_size) = (self.size(), pieces.last().map_or(0, Piece::end));
        let (mut alike, mut stored) = (true, Vec::new());
        let mut reader = None;
        for (index, chunk) in self.chunks.iter().enumerate().take_while(|(_, chunk)| chunk.piece.start < stored_size) {
            alike &= pieces.get(index).is_some_and(|piece| piece.hash == chunk.piece.hash);
            if alike {
                continue;
            }
            stored.clear();
            let reader = reader.get_or_insert_with(|| OriginalReader::new(store, original, chunk.piece.start));
            if reader.take(chunk.piece.size).read_to_end(&mut stored).is_err()
                || !self.bytes(chunk)?.starts_with(&stored)
            {
                return Ok(Comparison::Different);
            }
        }
        Ok(match size.cmp(&stored_size) {
            std::cmp::Ordering::Less => Comparison::Shorter(size),
            std::cmp::Ordering::Equal => Comparison::Same,
            std::cmp::Ordering::Greater => Comparison::Longer,
        })
    }

    /// Drops the bytes before `offset`.
    pub fn skip_to(&mut self, offset: u64, packer: &mut Packer) -> io::Result<()> {
        self.chunks.retain(|chunk| chunk.piece.end() > offset);
        if let Some(first) = self.chunks.first().filter(|first| first.piece.start < offset) {
            self.chunks[0] = packer.pack(offset, &self.bytes(first)?[(offset - first.piece.start) as usize..])?;
        }
        Ok(())
    }
}

struct ContentReader<'a> {
    content: &'a Content<'a>,
    /// The index of the chunk after `current`.
    next: usize,
    current: Cursor<Vec<u8>>,
}

impl Read for ContentReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64
            && let Some(chunk) = self.content.chunks.get(self.next)
        {
            (self.current, self.next) = (Cursor::new(self.content.bytes(chunk)?), self.next + 1);
        }
        self.current.read(buffer)
    }
}

pub(super) fn unreadable() -> io::Error {
    io::Error::other("a chunk that was intact a moment ago cannot be read; check the disk")
}
