//! Reads a file's bytes, and computes the stamp that shows whether they have changed.

use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use nix::libc;

use super::roots::Transcript;
use crate::model::{Digest, Scrubber};
use crate::store::CHUNK_SIZE;
use crate::sys::stall::{self, Monitored};
use crate::watch::is_absence;

pub(super) type Stream = Box<dyn Read + Send>;

/// The content of a source. Everything that reads or compares it sees it with scrubbed secrets overwritten.
pub(super) struct Input {
    bytes: Bytes,
    scrubber: Scrubber,
}

enum Bytes {
    /// Only `size` bytes are read, so that the stamp taken at open covers everything that was read.
    File {
        file: File,
        size: u64,
        compressed: bool,
    },
    Memory(Arc<[u8]>),
}

impl Input {
    pub fn in_memory(bytes: Vec<u8>, scrubber: &Scrubber) -> Self {
        Self { bytes: Bytes::Memory(bytes.into()), scrubber: scrubber.clone() }
    }

    /// `None` if there is no regular file at the path.
    pub fn open(path: &Path, compressed: bool, scrubber: &Scrubber) -> io::Result<Option<(Self, Metadata)>> {
        // Opening a FIFO that has taken a file's place would otherwise block for ever.
        let file = match stall::access(|| OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)) {
            Err(error) if is_absence(&error) => return Ok(None),
            opened => opened?,
        };
        let metadata = stall::access(|| file.metadata())?;
        let bytes = Bytes::File { file, size: metadata.len(), compressed };
        Ok(metadata.is_file().then(|| (Self { bytes, scrubber: scrubber.clone() }, metadata)))
    }

    /// `None` for a compressed file, whose size is unknown until it is read.
    pub fn size(&self) -> Option<u64> {
        match &self.bytes {
            Bytes::File { compressed: true, .. } => None,
            Bytes::File { size, .. } => Some(*size),
            Bytes::Memory(bytes) => Some(bytes.len() as u64),
        }
    }

    /// Whether the file is an empty JSON value, or has only white space and NULs.
    pub fn is_blank(&self) -> io::Result<bool> {
        let mut content = Vec::new();
        for byte in BufReader::new(self.stream_from(0)?).bytes() {
            content.extend(Some(byte?).filter(|byte| *byte != 0 && !byte.is_ascii_whitespace()));
            if content.len() > "null".len() {
                return Ok(false);
            }
        }
        Ok(matches!(&content[..], b"" | b"[]" | b"{}" | b"null"))
    }

    /// The content from `offset` on. Earlier streams become invalid, since they share the file position.
    pub fn stream_from(&self, offset: u64) -> io::Result<Stream> {
        if self.scrubber.rules().is_empty() {
            return self.raw_stream_from(offset);
        }
        // A secret may begin before the offset.
        let start = offset.saturating_sub(self.scrubber.margin() as u64);
        let mut scrubbed = self.scrubber.reader(self.raw_stream_from(start)?);
        io::copy(&mut scrubbed.by_ref().take(offset - start), &mut io::sink())?;
        Ok(Box::new(scrubbed))
    }

    fn raw_stream_from(&self, offset: u64) -> io::Result<Stream> {
        match &self.bytes {
            Bytes::File { file, size, compressed } => {
                let start = if *compressed { 0 } else { offset };
                let mut file = file.try_clone()?;
                file.seek(SeekFrom::Start(start))?;
                let raw = Monitored(file).take(size.saturating_sub(start));
                if !compressed || *size == 0 {
                    return Ok(Box::new(raw));
                }
                let mut expanded = zstd::Decoder::new(raw)?;
                io::copy(&mut expanded.by_ref().take(offset), &mut io::sink())?;
                Ok(Box::new(expanded))
            }
            Bytes::Memory(bytes) => {
                let mut bytes = Cursor::new(Arc::clone(bytes));
                bytes.set_position(offset);
                Ok(Box::new(bytes))
            }
        }
    }
}

/// Appends `length` bytes to `buffer`, or as many as there are. Returns whether there were that many.
pub(super) fn read_up_to(stream: &mut Stream, length: u64, buffer: &mut Vec<u8>) -> io::Result<bool> {
    // Without room, `read_to_end` starts with reads of a few bytes.
    buffer.reserve(length.min(CHUNK_SIZE) as usize);
    Ok(stream.take(length).read_to_end(buffer)? as u64 == length)
}

/// A hash of the file's metadata and the parser version. A new parser thus retries a file that failed.
pub(super) fn stamp_of(transcript: &Transcript, file: &Metadata) -> Digest {
    // The ctime catches a `chmod`, and a rewrite that restored the mtime.
    let numbers = [file.size().cast_signed(), file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    let stamp = numbers
        .into_iter()
        .fold(inode_of(file).and_number(i64::from(transcript.agent.parser_version())), Digest::and_number);
    transcript.source.shape.container().map_or(stamp, |container| container.extend_stamp(&transcript.file.path, stamp))
}

/// What is saved in place of `stamp` if the read may have missed something. The next scan then reads again.
pub(super) fn provisional(stamp: Digest) -> Digest {
    stamp.and("provisional")
}

/// The device number is left out, since it can change at each boot.
pub(super) fn inode_of(file: &Metadata) -> Digest {
    Digest(file.ino())
}
