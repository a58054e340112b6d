//! Writes what a worker found into the transaction in hand.

use std::sync::Arc;

use jiff::Timestamp;

use super::batch::Batch;
use super::outcome::{Outcome, Pass};
use super::pool::Ticket;
use super::queue::{Task, TaskKind};
use super::reading::Slice;
use super::roots::Transcript;
use crate::model::ProjectSet;
use crate::store::{CHUNK_SIZE, FileId, FileState, Generation, Origin, OriginalId, Result, Rows, Writer};

/// A job that a worker has.
pub(super) struct Active {
    pub task: Task,
    ticket: Arc<Ticket>,
    generation: Generation,
    /// What its slices go into, once the first has been written.
    original: Option<OriginalId>,
}

pub(super) enum Applied {
    /// Another slice follows.
    More,
    Done,
    /// Done, and these come next under the same name.
    Then(Vec<Task>),
}

impl Active {
    pub fn new(task: Task, ticket: &Arc<Ticket>, generation: Generation) -> Self {
        Self { task, ticket: Arc::clone(ticket), generation, original: None }
    }

    /// Stops its worker, if that has more to read.
    pub fn into_task(self) -> Task {
        self.ticket.cancel();
        self.task
    }

    pub fn apply(&mut self, outcome: Outcome, batch: &mut Batch, excluded: &ProjectSet) -> Result<Applied> {
        let ticket = Arc::clone(&self.ticket);
        let Transcript { file, source, .. } = &ticket.transcript;
        if matches!(outcome, Outcome::Read { .. } | Outcome::Within { .. }) {
            batch.writer()?;
        }
        if batch.store.generation(file.agent, &source.name)? != self.generation {
            tracing::debug!("{}: another process got there first; looking again", file.path.display());
            return Ok(Applied::Then(vec![self.task.clone()]));
        }
        match (outcome, &self.task.errand) {
            (Outcome::Unchanged, _) => tracing::debug!("{}: unchanged", file.path.display()),
            (Outcome::StillRefused(seen), _) => batch.refuse(file, source, seen)?,
            (Outcome::Gone, _) => batch.mark_gone(file)?,
            (Outcome::Failed { reason, .. }, TaskKind::Reparse(original)) => {
                tracing::warn!("{}: the stored copy cannot be read again: {reason}", file.path.display());
                batch.report.failed_files += 1;
                batch.writer()?.mark_broken(*original)?;
            }
            (Outcome::Failed { reason, stamp }, _) => batch.fail(file, Some(source), &reason, stamp)?,
            (Outcome::Within { original, matched_bytes, is_whole, seen }, _) => {
                batch.amend(file, Some(source), |before| {
                    let grew_to = if before.original == original { before.grew_to } else { 0 };
                    FileState { original, matched_bytes, grew_to, ..seen.sighting() }
                })?;
                if let Some((original, at)) = original.zip(seen.written_at).filter(|_| is_whole) {
                    batch.writer()?.backdate_last_write(original, at)?;
                }
            }
            (Outcome::Parts { changed, gone, stamp }, _) => {
                gone.into_iter().try_for_each(|part| batch.mark_gone(&FileId { part, ..file.clone() }))?;
                let errands = changed.into_iter().map(TaskKind::Part).chain([TaskKind::Settle(stamp)]);
                return Ok(Applied::Then(errands.map(|errand| self.task.then(errand)).collect()));
            }
            (Outcome::Read { slice, pass }, _) => {
                return self.apply_slice(*slice, pass, batch, excluded);
            }
        }
        Ok(Applied::Done)
    }

    fn apply_slice(
        &mut self,
        mut slice: Slice,
        pass: Pass,
        batch: &mut Batch,
        excluded: &ProjectSet,
    ) -> Result<Applied> {
        let ticket = Arc::clone(&self.ticket);
        let Transcript { file, source, .. } = &ticket.transcript;
        tracing::debug!("{}: read {} bytes, up to {}", file.path.display(), slice.bytes, slice.progress.parsed);
        self.task.bytes = self.task.bytes.saturating_sub(slice.bytes);
        batch.report.bytes_read += slice.bytes;

        if !self.is_replay() {
            let names_a_session = !slice.rows.is_empty();
            slice.rows = admitted(std::mem::take(&mut slice.rows), file.agent, batch.writer()?, excluded)?;
            if names_a_session && slice.rows.is_empty() && source.shape.is_kept() {
                batch.refuse(file, source, pass.seen)?;
                return Ok(Applied::Done);
            }
        }
        batch.report.damaged_lines += slice.problems.damaged;
        batch.report.unknown_lines += slice.problems.unknown;

        let (is_last, now) = (slice.is_last, batch.now);
        self.write_slice(slice, pass, now, batch.writer()?)?;
        self.generation = batch.store.generation(file.agent, &source.name)?;
        Ok(if is_last { Applied::Done } else { Applied::More })
    }

    fn write_slice(&mut self, slice: Slice, pass: Pass, now: Timestamp, writer: &mut Writer) -> Result<()> {
        let replay = self.is_replay();
        let Transcript { agent, file, relative, source } = &self.ticket.transcript;
        let original = match (self.original, pass.original) {
            (Some(original), _) => original,
            (None, Some(original)) if replay => writer.rewind_original(original).map(|()| original)?,
            (None, Some(original)) => original,
            (None, None) => {
                writer.add_original(file.agent, relative, source, agent.parser_version(), pass.is_lesser_copy)?
            }
        };
        self.original = Some(original);
        // While more is to come, the file must not look as if it had gone quiet.
        let written_at =
            (!replay).then(|| pass.seen.written_at.filter(|_| slice.is_last).map_or(now, |at| at.min(now)));

        slice.chunks.iter().try_for_each(|chunk| writer.add_chunk(original, chunk))?;
        let small_pieces = slice.chunks.iter().filter(|chunk| chunk.piece.size < CHUNK_SIZE / 4).count();
        writer.save_progress(original, &slice.progress, small_pieces, written_at)?;
        writer.add_problems(original, &slice.problems)?;
        if !replay {
            let (stamp, matched_bytes) = (pass.seen.stamp.filter(|_| slice.is_last), slice.progress.size);
            let sighting = FileState {
                original: Some(original),
                stamp,
                matched_bytes,
                grew_to: matched_bytes,
                ..pass.seen.sighting()
            };
            writer.save_file_state(file, Some(source), &sighting)?;
        }
        let kept = source.shape.is_kept();
        let origin = Origin {
            agent: file.agent,
            name: &source.name,
            original,
            repeats: source.repeats,
            kept,
            whole: source.shape.is_whole(),
            replay,
            is_last: slice.is_last,
            written_at,
        };
        slice.rows.into_iter().try_for_each(|rows| writer.write_rows(origin, rows))?;

        match slice.is_last {
            true if replay => writer.mark_parsed(original, agent.parser_version()),
            // An attachment has no rows that could show that an earlier version holds something more.
            true if pass.original.is_none() && !source.shape.is_attachment() => writer.supersede(original),
            _ => Ok(()),
        }
    }

    fn is_replay(&self) -> bool {
        matches!(self.task.errand, TaskKind::Reparse(_))
    }
}

fn admitted(all: Vec<Rows>, agent: &str, writer: &mut Writer, excluded: &ProjectSet) -> Result<Vec<Rows>> {
    all.into_iter()
        .filter_map(|rows| writer.admits(agent, &rows, excluded).map(|admits| admits.then_some(rows)).transpose())
        .collect()
}
