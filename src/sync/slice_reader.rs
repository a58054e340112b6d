//! Reads a file one slice at a time, in memory that does not grow with the file.

use std::collections::{HashMap, VecDeque};
use std::io;

use fastcdc::v2020::FastCDC;

use super::compare::Edges;
use super::input::{Stream, read_up_to};
use crate::agents::lines::{LINE_LIMIT, Parse, is_complete};
use crate::agents::{Reader, Unreadable};
use crate::model::{Problems, Shape, Source};
use crate::store::{CHUNK_SIZE, Chunk, ChunkHash, Packer, Piece, Progress, Rows};

const TOO_LONG: &str = "longer than the limit of 128 MiB";

/// The least, usual and greatest size of a document's chunks. Each edit stores about one chunk again.
const DOCUMENT_CHUNKS: (usize, usize, usize) = (16 << 10, 32 << 10, 64 << 10);

/// What one section of a file adds to the archive.
pub(super) struct Slice {
    pub chunks: Vec<Chunk>,
    pub rows: Vec<Rows>,
    pub problems: Problems,
    pub progress: Progress,
    /// How many bytes were read for it.
    pub bytes: u64,
    pub is_last: bool,
}

pub(super) struct SliceReader {
    stream: Stream,
    reader: Box<dyn Reader>,
    source: Source,
    progress: Progress,
    /// `None` when the stream is a stored original, whose bytes need not be stored again.
    edges: Option<Edges>,
    /// The pieces of the file's previous version. A log reuses them up to the first that differs.
    earlier: VecDeque<Piece>,
    /// The bytes that are read but not yet parsed. They start at `buffer_start` in the file.
    buffer: Vec<u8>,
    buffer_start: u64,
    /// The current line is over the limit. It is stored without being held in memory.
    overlong: bool,
}

impl SliceReader {
    /// `stream` must be positioned at `progress.parsed`.
    pub fn new(
        stream: Stream,
        reader: Box<dyn Reader>,
        source: Source,
        progress: Progress,
        edges: Option<Edges>,
    ) -> Self {
        let buffer_start = progress.parsed;
        Self {
            stream,
            reader,
            source,
            progress,
            edges,
            earlier: VecDeque::new(),
            buffer: Vec::new(),
            buffer_start,
            overlong: false,
        }
    }

    pub fn reusing_pieces(self, earlier: Vec<Piece>) -> Self {
        Self { earlier: earlier.into(), ..self }
    }

    /// A document that does not parse is an error of kind `InvalidData`.
    pub fn next_slice(&mut self, packer: &mut Packer) -> io::Result<Slice> {
        let (new_start, bytes_to_read) = (self.buffer.len(), self.bytes_to_read());
        let is_last = !read_up_to(&mut self.stream, bytes_to_read, &mut self.buffer)?;
        let bytes = (self.buffer.len() - new_start) as u64;
        let after_last_newline = memchr::memrchr(b'\n', &self.buffer[new_start..]).map(|at| new_start + at + 1);

        let mut parse = Parse::new(&mut *self.reader);
        let consumed = match self.source.shape {
            shape if shape.is_whole() => {
                let parsed = if is_last { parse.document(&self.buffer) } else { Err(TOO_LONG.to_owned()) };
                parsed.map_err(|detail| io::Error::new(io::ErrorKind::InvalidData, detail))?;
                self.buffer.len()
            }
            Shape::Attachment => self.buffer.len(),
            _ => {
                let mut start = 0;
                for end in memchr::memchr_iter(b'\n', &self.buffer[new_start..]).map(|at| new_start + at) {
                    self.progress.lines += 1;
                    if std::mem::take(&mut self.overlong) || end - start > LINE_LIMIT {
                        parse.problem(self.progress.lines, "", &Unreadable::Damaged(TOO_LONG));
                    } else {
                        parse.line(&self.buffer[start..end], self.buffer_start + start as u64, self.progress.lines);
                    }
                    start = end + 1;
                }
                let rest = &self.buffer[start..];
                self.overlong |= rest.len() > LINE_LIMIT;
                if is_last && !self.overlong && is_complete(rest) {
                    parse.line(rest, self.buffer_start + start as u64, self.progress.lines + 1);
                    start = self.buffer.len();
                }
                start
            }
        };
        let (sections, problems) = parse.finish();
        if consumed > 0 {
            self.progress.parsed = self.buffer_start + consumed as u64;
        }

        // Chunks end at a newline where possible, so that each can be searched alone.
        let ends_anywhere = is_last || self.overlong || consumed == self.buffer.len() || !self.earlier.is_empty();
        let chunks =
            self.store_up_to(after_last_newline.filter(|_| !ends_anywhere).unwrap_or(self.buffer.len()), packer)?;
        let done = if self.overlong { self.buffer.len() } else { consumed };
        self.buffer.drain(..done);
        self.buffer_start += done as u64;
        if done > 0 {
            self.buffer.shrink_to(2 * CHUNK_SIZE as usize);
        }

        self.progress.state = Some(self.reader.save()?);
        let rows = sections
            .into_iter()
            .map(|section| Rows::new(section.session, section.entries, self.source.repeats))
            .collect();
        Ok(Slice { chunks, rows, problems, progress: self.progress.clone(), bytes, is_last })
    }

    fn bytes_to_read(&self) -> u64 {
        if self.source.shape.is_whole() {
            return LINE_LIMIT as u64 + 1;
        }
        let read = self.buffer_start + self.buffer.len() as u64;
        let piece_end = self.earlier.iter().map(Piece::end).find(|&end| end >= read + CHUNK_SIZE / 2);
        piece_end.map_or(CHUNK_SIZE, |end| end - read)
    }

    /// Makes chunks of the buffer up to `end`, skipping the bytes that are already stored.
    fn store_up_to(&mut self, end: usize, packer: &mut Packer) -> io::Result<Vec<Chunk>> {
        let mut chunks = Vec::new();
        let Some(edges) = &mut self.edges else { return Ok(chunks) };
        let stored = usize::try_from(self.progress.size - self.buffer_start).unwrap_or(end);
        let mut bytes = self.buffer.get(stored..end).unwrap_or_default();
        edges.extend(bytes);
        (self.progress.head, self.progress.tail) = edges.digests();
        if self.source.shape.is_whole() {
            self.progress.size = bytes.len() as u64;
            return if self.source.shape.is_kept() {
                cut_by_content(bytes, 0, self.earlier.make_contiguous(), packer)
            } else {
                Ok(chunks)
            };
        }

        while !bytes.is_empty() {
            let unchanged = |piece: &Piece| {
                bytes.get(..piece.size as usize).is_some_and(|bytes| ChunkHash::of(bytes) == piece.hash)
            };
            let length = match self.earlier.pop_front().filter(unchanged) {
                Some(piece) => {
                    chunks.push(Chunk::shared(piece.start, piece));
                    piece.size as usize
                }
                None => {
                    self.earlier.clear();
                    let length = chunk_length(bytes);
                    if self.source.shape.is_kept() {
                        chunks.push(packer.pack(self.progress.size, &bytes[..length])?);
                    }
                    length
                }
            };
            self.progress.size += length as u64;
            bytes = &bytes[length..];
        }
        Ok(chunks)
    }
}

/// Cuts a document where its content says, so that most chunks survive an edit that shifts the bytes after it.
/// `document` is its bytes from `offset` on.
pub(super) fn cut_by_content(
    document: &[u8],
    offset: u64,
    earlier: &[Piece],
    packer: &mut Packer,
) -> io::Result<Vec<Chunk>> {
    let by_hash: HashMap<_, _> = earlier.iter().map(|piece| (piece.hash, *piece)).collect();
    let (least, usual, greatest) = DOCUMENT_CHUNKS;
    let chunks = FastCDC::new(document, least, usual, greatest).map(|cut| {
        let (start, bytes) = (offset + cut.offset as u64, &document[cut.offset..][..cut.length]);
        match (!by_hash.is_empty()).then(|| by_hash.get(&ChunkHash::of(bytes))).flatten() {
            Some(&piece) => Ok(Chunk::shared(start, piece)),
            None => packer.pack(start, bytes),
        }
    });
    chunks.collect()
}

fn chunk_length(bytes: &[u8]) -> usize {
    let size = CHUNK_SIZE as usize;
    if bytes.len() <= 2 * size {
        return bytes.len();
    }
    memchr::memrchr(b'\n', &bytes[..size]).map_or(size, |at| at + 1)
}
