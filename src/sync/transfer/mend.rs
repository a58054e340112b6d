//! Fills the holes of a damaged original from the disk or a backup, and closes those that remain.

use std::collections::HashSet;
use std::io::{self, Read};
use std::ops::Range;

use super::content::Content;
use crate::model::Scrubber;
use crate::store::{Chunk, ChunkHash, Incoming, OriginalReader, OtherArchive, Packer, Piece};
use crate::sync::input::Input;

/// Returns what is left of an original, and the byte ranges of it that are lost.
///
/// A log also loses the lines that a hole cuts, so that every line that it keeps is one that was written.
pub(super) fn mend<'a>(
    from: &'a OtherArchive,
    original: &Incoming,
    is_log: bool,
    damaged: &HashSet<Piece>,
    (backup, scrubber): (Option<&OtherArchive>, &Scrubber),
    packer: &mut Packer,
) -> io::Result<(Content<'a>, Vec<Range<u64>>)> {
    let mut intact: Vec<Chunk> = Vec::new();
    for piece in &original.pieces {
        if piece.end() > original.size || intact.last().is_some_and(|last| piece.start < last.piece.end()) {
            continue;
        }
        if !damaged.contains(piece) {
            intact.push(Chunk::shared(piece.start, *piece));
        } else if let Some(bytes) = find_elsewhere(original, piece, backup, scrubber) {
            intact.push(packer.pack(piece.start, &bytes)?);
        }
    }

    let (mut content, mut lost, mut kept_to) = (Content { from, chunks: Vec::new() }, Vec::new(), 0);
    for run in intact.chunk_by(|one, next| one.piece.end() == next.piece.start) {
        let mut kept = run[0].piece.start..run[run.len() - 1].piece.end();
        if is_log {
            kept = whole_lines(&content, run, kept, original.size)?;
        }
        for chunk in run {
            let (start, end) = (chunk.piece.start.max(kept.start), chunk.piece.end().min(kept.end));
            if start >= end {
                continue;
            }
            let mut moved = chunk.clone();
            if end - start < chunk.piece.size {
                let bytes = content.bytes(chunk)?;
                moved = packer.pack(0, &bytes[(start - chunk.piece.start) as usize..][..(end - start) as usize])?;
            }
            moved.piece.start = content.size();
            content.chunks.push(moved);
            lost.extend((kept_to < start).then_some(kept_to..start));
            kept_to = end;
        }
    }
    lost.extend((kept_to < original.size).then_some(kept_to..original.size));
    Ok((content, lost))
}

/// Narrows `range`, which `run` covers, to the lines that are known to be whole.
fn whole_lines(content: &Content, run: &[Chunk], mut range: Range<u64>, size: u64) -> io::Result<Range<u64>> {
    let after_newline = |chunk: &Chunk, find: fn(u8, &[u8]) -> Option<usize>| {
        let found = content.bytes(chunk).map(|bytes| find(b'\n', &bytes));
        found.map(|at| at.map(|at| chunk.piece.start + at as u64 + 1)).transpose()
    };
    // Most chunks begin with a line, which shows in that it is a whole JSON value.
    let begins_with_a_line = |bytes: Vec<u8>| {
        let first = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
        first.starts_with(b"{") && serde_json::from_slice::<serde::de::IgnoredAny>(first).is_ok()
    };
    if range.start > 0 && !begins_with_a_line(content.bytes(&run[0])?) {
        range.start =
            run.iter().find_map(|chunk| after_newline(chunk, memchr::memchr)).transpose()?.unwrap_or(range.end);
    }
    if range.end < size {
        range.end = run.iter().rev().find_map(|chunk| after_newline(chunk, memchr::memrchr)).transpose()?.unwrap_or(0);
    }
    Ok(range)
}

/// The piece's hash shows whether a file, or a version in the backup, has the same bytes in the same place.
fn find_elsewhere(
    original: &Incoming,
    piece: &Piece,
    backup: Option<&OtherArchive>,
    scrubber: &Scrubber,
) -> Option<Vec<u8>> {
    let matching = |stream: &mut dyn Read| {
        let mut bytes = Vec::new();
        stream.take(piece.size).read_to_end(&mut bytes).ok()?;
        (ChunkHash::of(&bytes) == piece.hash && bytes.len() as u64 == piece.size).then_some(bytes)
    };
    let mut files = original.paths.iter().filter(|path| path.is_local() && path.part.is_empty());
    let on_disk = files.find_map(|file| {
        let (input, _) = Input::open(&file.path, file.compressed, scrubber).ok()??;
        matching(&mut input.stream_from(piece.start).ok()?)
    });
    on_disk.or_else(|| {
        let backup = backup?.store();
        let versions = backup.versions(&original.agent, &original.name).ok()?;
        versions
            .iter()
            .find_map(|version| matching(&mut scrubber.reader(OriginalReader::new(backup, version.id, piece.start))))
    })
}
