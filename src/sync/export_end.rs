//! Reads only the end of a long session in a container, so that a new turn costs the same in any session.
//!
//! The new end replaces the stored one, which gives the bytes of a whole export. Nothing is saved for this: the
//! container finds its place from the stored bytes.

use std::collections::HashSet;
use std::io::{self, Read};

use super::compare::Edges;
use super::input::Input;
use super::plan::KnownFile;
use super::roots::Transcript;
use super::shrinkage::has_lost_content;
use super::slice_reader::{Slice, cut_by_content};
use crate::agents::Section;
use crate::agents::lines::{LINE_LIMIT, Parse};
use crate::model::{ExportEnd, Key, Problems, Record};
use crate::store::{Chunk, Original, OriginalId, OriginalReader, Packer, Piece, Progress, Rows, Store};

/// How many stored bytes to offer the container, in turn. A few large records need more than the first.
const END_BYTES: [u64; 3] = [64 << 10, 512 << 10, 4 << 20];

/// An end is read twice, as it was and as it is. So it pays only in a session of this many times its size.
const MIN_SIZE_IN_ENDS: u64 = 4;

/// The stored export whose end can be replaced, if the session has one and it is long.
pub(super) fn long_export(KnownFile { state, candidates, needs_newer_parser, .. }: &KnownFile) -> Option<&Original> {
    let own = candidates.first().filter(|own| Some(own.id) == state.original && own.kept)?;
    let is_current = state.on_disk
        && state.matched_bytes == own.progress.size
        && candidates.iter().all(|version| version.written_at <= own.written_at);
    (is_current && !needs_newer_parser && own.progress.size >= MIN_SIZE_IN_ENDS * END_BYTES[0]).then_some(own)
}

/// The slice that replaces the end of `original`. `None` unless the end has changed, and only by adding or
/// revising records. Every other change needs a pass over the whole export.
pub(super) fn read_end(
    transcript: &Transcript,
    (original, known): (&Original, &KnownFile),
    store: &Store,
    packer: &mut Packer,
    mut export_end: impl FnMut(&[u8]) -> io::Result<Option<ExportEnd>>,
) -> io::Result<Option<Slice>> {
    let (pieces, size) = (store.pieces(original.id).map_err(io::Error::other)?, original.progress.size);
    for length in END_BYTES.into_iter().filter(|length| size >= MIN_SIZE_IN_ENDS * length) {
        let (kept, replaced) = pieces.split_at(pieces.partition_point(|piece| piece.end() <= size - length));
        let offset = kept.last().map_or(0, Piece::end);
        let Some(mut bytes) = stored_from(store, original.id, offset) else { break };
        let Some(ExportEnd { start, head, bytes: unscrubbed }) = export_end(&bytes)? else { continue };
        let old_end = bytes.split_off(start);
        Input::in_memory(unscrubbed, &known.scrubber).stream_from(0)?.read_to_end(&mut bytes)?;
        let (new_end, size) = (&bytes[start..], offset + bytes.len() as u64);
        if new_end == old_end || size > LINE_LIMIT as u64 {
            break;
        }
        let (old, new) = ([head, &old_end].concat(), [head, new_end].concat());
        let parsed = parse(transcript, &old).zip(parse(transcript, &new));
        let Some((_, sections)) = parsed.filter(|it| continues(&it.0, &it.1) && !has_lost_content(&old, &new)) else {
            break;
        };

        let mut chunks: Vec<_> = kept.iter().map(|piece| Chunk::shared(piece.start, *piece)).collect();
        chunks.extend(cut_by_content(&bytes, offset, replaced, packer)?);
        let mut edges = Edges::default();
        edges.extend(&bytes);
        let rows = sections.into_iter().map(|it| Rows::new(it.session, it.entries, transcript.source.repeats));
        return Ok(Some(Slice {
            chunks,
            rows: rows.collect(),
            problems: Problems::default(),
            progress: Progress { size, parsed: size, tail: edges.digests().1, ..original.progress.clone() },
            bytes: new_end.len() as u64,
            is_last: true,
        }));
    }
    Ok(None)
}

/// `None` if the stored bytes are damaged.
pub(super) fn stored_from(store: &Store, original: OriginalId, offset: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    OriginalReader::new(store, original, offset).read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// `None` if anything is unreadable, because problems are counted for the whole export.
fn parse(transcript: &Transcript, document: &[u8]) -> Option<Vec<Section>> {
    let mut reader = transcript.agent.reader(&transcript.relative, None).ok()?;
    let mut parse = Parse::new(&mut *reader);
    parse.document(document).ok()?;
    let (sections, problems) = parse.finish();
    problems.located.is_empty().then_some(sections)
}

/// Whether `new` has all the rows of `old`, and its new steps come last.
fn continues(old: &[Section], new: &[Section]) -> bool {
    let ([old], [new]) = (old, new) else { return false };
    let (before, after) = (Keys::of(old), Keys::of(new));
    // Without an old step, the writer could not tell whether an end marker belongs to the last turn.
    old.session == new.session
        && !before.steps.is_empty()
        && after.steps.starts_with(&before.steps)
        && after.results.is_superset(&before.results)
        && after.responses.is_superset(&before.responses)
        // These keys are numbered from the start of the export.
        && !after.steps.iter().chain(&after.responses).any(|key| matches!(key, Key::Content(_)))
}

#[derive(Default)]
struct Keys {
    steps: Vec<Key>,
    results: HashSet<Key>,
    responses: HashSet<Key>,
}

impl Keys {
    fn of(section: &Section) -> Self {
        let mut keys = Self::default();
        for entry in &section.entries {
            match &entry.record {
                Record::Message(message) => keys.steps.push(message.key),
                Record::Call(call) => {
                    keys.steps.push(call.key);
                    keys.results.extend(call.result.as_ref().map(|_| call.key));
                }
                Record::Result(result) => keys.results.extend([result.key]),
                Record::Usage(usage) => keys.responses.extend([usage.key]),
                _ => {}
            }
        }
        keys
    }
}
