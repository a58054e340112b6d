//! A worker's job on one file: find out how it changed, and read what is new.

use std::io;
use std::path::Path;

use jiff::Timestamp;

use super::compare::{Comparison, Edges, compare};
use super::container::{ContainerReader, Listing};
use super::export_end::{long_export, read_end, stored_from};
use super::input::{Input, inode_of, provisional, read_up_to, stamp_of};
use super::outcome::{FileStat, Outcome, ReadContext, Target};
use super::plan::{KnownFile, Plan};
use super::repository::find_repository;
use super::roots::Transcript;
use super::shrinkage::has_lost_content;
use super::slice_reader::{Slice, SliceReader};
use crate::agents::lines::LINE_LIMIT;
use crate::model::Part;
use crate::store::{Original, OriginalId, OriginalReader, Packer, Piece, Progress, Store};

/// A job that has more slices to read.
pub(super) struct StartedJob {
    slice_reader: SliceReader,
    context: ReadContext,
}

/// The outcome of one step of a job, and the job itself if it has more to read.
pub(super) type JobStep = (Outcome, Option<Box<StartedJob>>);

enum Start {
    Done(Outcome),
    Read(Box<StartedJob>),
}

pub(super) fn begin(
    transcript: &Transcript,
    plan: Plan,
    archive: &Path,
    packer: &mut Packer,
    containers: &mut ContainerReader,
) -> JobStep {
    if matches!(plan, Plan::File(_) | Plan::Reparse(_)) {
        containers.close();
    }
    let start = match plan {
        Plan::File(known) => start_file(transcript, known, archive),
        Plan::Part { known, listing, part } => {
            start_part(transcript, &known, (&listing, &part), archive, packer, containers)
        }
        Plan::Container(plan) => containers.list(transcript, plan).map(Start::Done),
        Plan::Reparse(original) => start_reparse(transcript, original, archive),
    };
    match start {
        Ok(Start::Done(outcome)) => (outcome, None),
        Ok(Start::Read(started)) => continue_job(started, packer),
        Err(error) => (Outcome::Failed { reason: error.to_string(), stamp: None }, None),
    }
}

pub(super) fn continue_job(mut started: Box<StartedJob>, packer: &mut Packer) -> JobStep {
    match started.slice_reader.next_slice(packer) {
        Ok(slice) => {
            let is_last = slice.is_last;
            (outcome_of(slice, started.context), (!is_last).then_some(started))
        }
        Err(error) => {
            let is_bad_content = error.raw_os_error().is_none();
            (
                Outcome::Failed {
                    reason: error.to_string(),
                    stamp: started.context.stat.stamp.filter(|_| is_bad_content),
                },
                None,
            )
        }
    }
}

fn outcome_of(mut slice: Slice, context: ReadContext) -> Outcome {
    if !matches!(context.target, Target::Reparse(_)) {
        slice.rows.iter_mut().for_each(|rows| rows.look_up_repositories(find_repository));
    }
    Outcome::Read { slice: Box::new(slice), context }
}

/// Reads only the end of a long session if it can. The earlier bytes are compared too, unless the listing is live.
fn start_part(
    transcript: &Transcript,
    known: &KnownFile,
    (listing, part): (&Listing, &Part),
    archive: &Path,
    packer: &mut Packer,
    containers: &mut ContainerReader,
) -> io::Result<Start> {
    let (stat, mut end) = (listing.stat_of(part), None);
    if let Some(original) = long_export(known) {
        let store = Store::open(archive).map_err(io::Error::other)?;
        let export_end = |stored: &[u8]| containers.export_end(listing, part, stored);
        end = read_end(transcript, (original, known), &store, packer, export_end)?
            .map(|slice| (slice, Target::RewriteEnd(original.id), store));
    }
    let done = |slice, target, stat| Ok(Start::Done(outcome_of(slice, ReadContext { target, stat })));
    if let Some((slice, target, _)) = end.take_if(|_| listing.is_live) {
        listing.note_unchecked_start();
        return done(slice, target, FileStat { stamp: stat.stamp.map(provisional), ..stat });
    }
    let input = Input::in_memory(containers.export(listing, part)?, &known.scrubber);
    if let Some((slice, target, store)) = end {
        let pieces: Vec<_> = slice.chunks.iter().map(|chunk| chunk.piece).collect();
        if compare(&input, &pieces, &store)? == Comparison::Same {
            return done(slice, target, stat);
        }
    }
    reconcile(transcript, &input, known, stat, archive)
}

fn start_file(transcript: &Transcript, known: KnownFile, archive: &Path) -> io::Result<Start> {
    let Some((input, metadata)) = Input::open(&transcript.file.path, transcript.source.compressed, &known.scrubber)?
    else {
        return Ok(Start::Done(Outcome::Gone));
    };
    let written_at = metadata.modified().ok().and_then(|at| Timestamp::try_from(at).ok());
    let stat = FileStat { stamp: Some(stamp_of(transcript, &metadata)), inode: Some(inode_of(&metadata)), written_at };
    if stat.stamp == known.state.stamp {
        return Ok(Start::Done(Outcome::Unchanged));
    }
    if known.state.refused && known.state.stamp.is_some() && known.state.inode == stat.inode {
        return Ok(Start::Done(Outcome::StillRefused(stat)));
    }
    if known.candidates.is_empty() && transcript.has_successor() {
        return Ok(Start::Done(Outcome::AlreadyStored { original: None, matched_bytes: 0, is_whole: false, stat }));
    }
    if let Some(own) = known.candidates.first()
        && known.state.on_disk
        && (Some(own.id), own.progress.size, stat.inode)
            == (known.state.original, known.state.matched_bytes, known.state.inode)
        && input.size() > Some(own.progress.size)
        && !transcript.source.shape.is_whole()
        && !known.needs_newer_parser
    {
        let edges = Edges::read(&input, own.progress.size)?;
        if edges.matches(&own.progress) {
            return continue_original(transcript, &input, own, edges, stat);
        }
    }
    reconcile(transcript, &input, &known, stat, archive)
}

/// Compares a file with every candidate original. It may be new, touched, moved, copied, truncated or
/// rewritten.
fn reconcile(
    transcript: &Transcript,
    input: &Input,
    KnownFile { state, candidates, needs_newer_parser, .. }: &KnownFile,
    stat: FileStat,
    archive: &Path,
) -> io::Result<Start> {
    let already_stored = |original, matched_bytes, is_whole| {
        Ok(Start::Done(Outcome::AlreadyStored { original, matched_bytes, is_whole, stat }))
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
                Comparison::Same => return already_stored(Some(original.id), original.progress.size, true),
                Comparison::Longer if !transcript.source.shape.is_whole() && !needs_newer_parser => {
                    return continue_original(
                        transcript,
                        input,
                        original,
                        Edges::read(input, original.progress.size)?,
                        stat,
                    );
                }
                Comparison::Shorter(matched_bytes) => shorter = shorter.or(Some((original.id, matched_bytes))),
                Comparison::Longer | Comparison::Different => earlier = earlier.or(Some(pieces)),
            }
        }
    }
    match shorter {
        Some((original, matched_bytes)) => already_stored(Some(original), matched_bytes, false),
        None if input.size() == Some(0) && !transcript.source.shape.is_attachment() => already_stored(None, 0, false),
        None if *needs_newer_parser => {
            let reason = "a newer wakelog has read this file, so this one leaves it alone; upgrade wakelog".to_owned();
            Ok(Start::Done(Outcome::Failed { reason, stamp: stat.stamp }))
        }
        None if transcript.source.companion
            && earlier.is_some()
            && transcript.source.shape.is_whole()
            && input.is_blank()? =>
        {
            let reason =
                "it was emptied, so its last good version is kept; `wakelog restore --to` writes that".to_owned();
            Ok(Start::Done(Outcome::Failed { reason, stamp: stat.stamp }))
        }
        None => {
            let longest = candidates.iter().map(|original| original.progress.size).max();
            let target = match candidates.first().filter(|first| Some(first.id) == state.original) {
                Some(own) if own.kept && transcript.source.shape.is_whole() => {
                    Target::Rewrite { original: own.id, loses_content: loses_content(own.id, input, archive)? }
                }
                _ => Target::New { is_shorter_copy: state.original.is_none() && input.size() < longest },
            };
            read_from_start(transcript, input, earlier.unwrap_or_default(), ReadContext { target, stat })
        }
    }
}

/// A stored version that is damaged has nothing to keep.
fn loses_content(stored: OriginalId, input: &Input, archive: &Path) -> io::Result<bool> {
    let Some(old) = stored_from(&Store::open(archive).map_err(io::Error::other)?, stored, 0) else { return Ok(false) };
    let mut new = Vec::with_capacity(old.len());
    read_up_to(&mut input.stream_from(0)?, LINE_LIMIT as u64, &mut new)?;
    Ok(has_lost_content(&old, &new))
}

fn continue_original(
    transcript: &Transcript,
    input: &Input,
    original: &Original,
    edges: Edges,
    stat: FileStat,
) -> io::Result<Start> {
    let reader = transcript.agent.reader(&transcript.relative, original.progress.state.as_deref())?;
    let stream = input.stream_from(original.progress.parsed)?;
    let slice_reader =
        SliceReader::new(stream, reader, transcript.source.clone(), original.progress.clone(), Some(edges));
    Ok(Start::Read(Box::new(StartedJob {
        slice_reader,
        context: ReadContext { target: Target::Append(original.id), stat },
    })))
}

fn read_from_start(
    transcript: &Transcript,
    input: &Input,
    earlier: Vec<Piece>,
    context: ReadContext,
) -> io::Result<Start> {
    let reader = transcript.agent.reader(&transcript.relative, None)?;
    let slice_reader = SliceReader::new(
        input.stream_from(0)?,
        reader,
        transcript.source.clone(),
        Progress::default(),
        Some(Edges::default()),
    );
    Ok(Start::Read(Box::new(StartedJob { slice_reader: slice_reader.reusing_pieces(earlier), context })))
}

fn start_reparse(transcript: &Transcript, original: Original, archive: &Path) -> io::Result<Start> {
    let Original { id, progress, written_at, .. } = original;
    let (context, progress) = if original.pending_import == Some(transcript.agent.parser_version()) {
        (ReadContext { target: Target::Import(id), stat: FileStat { written_at, ..FileStat::default() } }, progress)
    } else {
        let context = ReadContext { target: Target::Reparse(id), stat: FileStat::default() };
        (context, Progress { parsed: 0, lines: 0, state: None, ..progress })
    };
    let stream = Box::new(OriginalReader::new(Store::open(archive).map_err(io::Error::other)?, id, progress.parsed));
    let reader = transcript.agent.reader(&transcript.relative, progress.state.as_deref())?;
    let slice_reader = SliceReader::new(stream, reader, transcript.source.clone(), progress, None);
    Ok(Start::Read(Box::new(StartedJob { slice_reader, context })))
}
