//! What a worker does with one file: finds out what happened to it, and reads what is new.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use jiff::Timestamp;

use super::compare::{Comparison, Edges, compare};
use super::input::{Input, inode_of, stamp_of};
use super::outcome::{Outcome, Pass, Seen};
use super::plan::{Known, Plan};
use super::reading::Reading;
use super::roots::Transcript;
use crate::model::{Container, Digest, Part};
use crate::store::{Original, OriginalReader, Packer, Piece, Progress, Store};
use crate::sys::sidecar::beside;
use crate::watch::is_absence;

/// A job that has begun to read.
pub(super) struct Begun {
    reading: Reading,
    pass: Pass,
}

/// What a stretch of work came to, and the rest of the job if there is more.
pub(super) type Advance = (Outcome, Option<Box<Begun>>);

enum Start {
    Done(Outcome),
    Read(Box<Begun>),
}

pub(super) fn begin(transcript: &Transcript, plan: Plan, archive: &Path, packer: &mut Packer) -> Advance {
    let start = match plan {
        Plan::File(known) => start_file(transcript, known, archive),
        Plan::Part { known, container, part } => start_part(transcript, known, container, &part, archive),
        Plan::Container { container, stamp, parts } => list_parts(transcript, container, stamp, parts).map(Start::Done),
        Plan::Replay(original) => start_replay(transcript, original, archive),
    };
    match start {
        Ok(Start::Done(outcome)) => (outcome, None),
        Ok(Start::Read(begun)) => go_on(begun, packer),
        Err(error) => (Outcome::Failed { reason: error.to_string(), stamp: None }, None),
    }
}

pub(super) fn go_on(mut begun: Box<Begun>, packer: &mut Packer) -> Advance {
    match begun.reading.next_slice(packer) {
        Ok(slice) => {
            let (pass, is_last) = (begun.pass, slice.is_last);
            (Outcome::Read { slice: Box::new(slice), pass }, (!is_last).then_some(begun))
        }
        Err(error) => {
            let is_about_content = error.raw_os_error().is_none();
            (
                Outcome::Failed {
                    reason: error.to_string(),
                    stamp: begun.pass.seen.stamp.filter(|_| is_about_content),
                },
                None,
            )
        }
    }
}

fn start_file(transcript: &Transcript, known: Known, archive: &Path) -> io::Result<Start> {
    let Some((input, metadata)) = Input::open(&transcript.file.path, transcript.source.compressed)? else {
        return Ok(Start::Done(Outcome::Gone));
    };
    let written_at = metadata.modified().ok().and_then(|at| Timestamp::try_from(at).ok());
    let seen = Seen { stamp: Some(stamp_of(transcript, &metadata)), inode: Some(inode_of(&metadata)), written_at };
    if seen.stamp == known.sighting.stamp {
        return Ok(Start::Done(Outcome::Unchanged));
    }
    if known.sighting.refused && known.sighting.stamp.is_some() && known.sighting.inode == seen.inode {
        return Ok(Start::Done(Outcome::StillRefused(seen)));
    }
    if known.candidates.is_empty() && transcript.has_successor() {
        return Ok(Start::Done(Outcome::Within { original: None, matched_bytes: 0, is_whole: false, seen }));
    }
    if let Some(own) = known.candidates.first()
        && known.sighting.on_disk
        && (Some(own.id), own.progress.size, seen.inode)
            == (known.sighting.original, known.sighting.matched_bytes, known.sighting.inode)
        && input.size() > Some(own.progress.size)
        && !transcript.source.shape.is_whole()
    {
        let edges = Edges::read(&input, own.progress.size)?;
        if edges.are_those_of(&own.progress) {
            return continue_original(transcript, &input, own, edges, seen);
        }
    }
    reconcile(transcript, &input, &known, seen, archive)
}

fn start_part(
    transcript: &Transcript,
    known: Known,
    container: &dyn Container,
    part: &Part,
    archive: &Path,
) -> io::Result<Start> {
    let path = &transcript.file.path;
    let export = container.open(path)?.export(part)?;
    let written_at = [beside(path, "-wal"), path.clone()]
        .iter()
        .find_map(|file| Timestamp::try_from(file.metadata().ok()?.modified().ok()?).ok());
    let seen = Seen { stamp: Some(part_stamp(transcript, part)), inode: None, written_at };
    reconcile(transcript, &Input::Memory(export.into()), &known, seen, archive)
}

/// For a file that has not simply grown: it may be new, touched, moved, copied, cut or rewritten.
fn reconcile(
    transcript: &Transcript,
    input: &Input,
    Known { sighting, candidates }: &Known,
    seen: Seen,
    archive: &Path,
) -> io::Result<Start> {
    let within = |original, matched_bytes, is_whole| {
        Ok(Start::Done(Outcome::Within { original, matched_bytes, is_whole, seen }))
    };
    let (mut shorter, mut earlier) = (None, None);
    if candidates.iter().any(|original| original.kept) {
        let store = Store::open(archive).map_err(io::Error::other)?;
        for original in candidates {
            let pieces = store.pieces(original.id).map_err(io::Error::other)?;
            let comparison = compare(input, &pieces, &store)?;
            tracing::debug!(
                "{}: {comparison:?}, against stored version {:?}",
                transcript.file.path.display(),
                original.id
            );
            match comparison {
                Comparison::Same => return within(Some(original.id), original.progress.size, true),
                Comparison::Longer if !transcript.source.shape.is_whole() => {
                    return continue_original(
                        transcript,
                        input,
                        original,
                        Edges::read(input, original.progress.size)?,
                        seen,
                    );
                }
                Comparison::Shorter(matched_bytes) => shorter = shorter.or(Some((original.id, matched_bytes))),
                Comparison::Longer | Comparison::Different => earlier = earlier.or(Some(pieces)),
            }
        }
    }
    match shorter {
        Some((original, matched_bytes)) => within(Some(original), matched_bytes, false),
        None if input.size() == Some(0) && !transcript.source.shape.is_attachment() => within(None, 0, false),
        None => {
            let longest = candidates.iter().map(|original| original.progress.size).max();
            let is_lesser_copy = sighting.original.is_none() && input.size() < longest;
            let pass = Pass { original: None, is_lesser_copy, seen };
            new_original(transcript, input, earlier.unwrap_or_default(), pass)
        }
    }
}

fn continue_original(
    transcript: &Transcript,
    input: &Input,
    original: &Original,
    edges: Edges,
    seen: Seen,
) -> io::Result<Start> {
    let reader = transcript.agent.reader(&transcript.relative, original.progress.state.as_deref())?;
    let stream = input.stream_from(original.progress.parsed)?;
    let reading = Reading::new(stream, reader, transcript.source.clone(), original.progress.clone(), Some(edges));
    Ok(Start::Read(Box::new(Begun {
        reading,
        pass: Pass { original: Some(original.id), is_lesser_copy: false, seen },
    })))
}

fn new_original(transcript: &Transcript, input: &Input, earlier: Vec<Piece>, pass: Pass) -> io::Result<Start> {
    let reader = transcript.agent.reader(&transcript.relative, None)?;
    let reading = Reading::new(
        input.stream_from(0)?,
        reader,
        transcript.source.clone(),
        Progress::default(),
        Some(Edges::default()),
    );
    Ok(Start::Read(Box::new(Begun { reading: reading.after_version(earlier), pass })))
}

fn start_replay(transcript: &Transcript, original: Original, archive: &Path) -> io::Result<Start> {
    let stream = Box::new(OriginalReader::new(Store::open(archive).map_err(io::Error::other)?, original.id, 0));
    let progress = Progress { parsed: 0, lines: 0, state: None, ..original.progress };
    let reading = Reading::new(
        stream,
        transcript.agent.reader(&transcript.relative, None)?,
        transcript.source.clone(),
        progress,
        None,
    );
    Ok(Start::Read(Box::new(Begun {
        reading,
        pass: Pass { original: Some(original.id), is_lesser_copy: false, seen: Seen::default() },
    })))
}

fn list_parts(
    transcript: &Transcript,
    container: &dyn Container,
    last_stamp: Option<Digest>,
    mut unseen: HashMap<String, Option<Digest>>,
) -> io::Result<Outcome> {
    let stamp = match transcript.file.path.metadata() {
        Ok(file) if file.is_file() => stamp_of(transcript, &file),
        Err(error) if !is_absence(&error) => return Err(error),
        _ => return Ok(Outcome::Gone),
    };
    if Some(stamp) == last_stamp {
        return Ok(Outcome::Unchanged);
    }
    let mut changed = container.open(&transcript.file.path)?.parts()?;
    changed.retain(|part| unseen.remove(&part.file_name).flatten() != Some(part_stamp(transcript, part)));
    Ok(Outcome::Parts { changed, gone: unseen.into_keys().collect(), stamp })
}

fn part_stamp(transcript: &Transcript, part: &Part) -> Digest {
    part.version.and_number(i64::from(transcript.agent.parser_version()))
}
