//! Applies a worker's outcome to the current transaction.

use std::sync::Arc;

use jiff::Timestamp;

use super::batch::Batch;
use super::outcome::{Outcome, ReadContext};
use super::pool::JobHandle;
use super::queue::{Task, TaskKind};
use super::roots::Transcript;
use super::slice_reader::Slice;
use crate::model::ProjectSet;
use crate::store::{CHUNK_SIZE, FileId, FileState, Generation, Origin, OriginalId, Result, Rows, Writer};

/// A job that was sent to the pool and is not yet finished.
pub(super) struct ActiveJob {
    pub task: Task,
    handle: Arc<JobHandle>,
    generation: Generation,
    /// The original that receives its slices. `None` until the first slice is written.
    original: Option<OriginalId>,
}

pub(super) enum Applied {
    /// Another slice follows.
    More,
    Done,
    /// Done. These tasks run next, before any other task for the same source name.
    Then(Vec<Task>),
}

impl ActiveJob {
    pub fn new(task: Task, handle: &Arc<JobHandle>, generation: Generation) -> Self {
        Self { task, handle: Arc::clone(handle), generation, original: None }
    }

    /// Cancels any further reading.
    pub fn into_task(self) -> Task {
        self.handle.cancel();
        self.task
    }

    pub fn apply(&mut self, outcome: Outcome, batch: &mut Batch, excluded: &ProjectSet) -> Result<Applied> {
        let handle = Arc::clone(&self.handle);
        let Transcript { file, source, .. } = &handle.transcript;
        if matches!(outcome, Outcome::Read { .. } | Outcome::AlreadyStored { .. }) {
            batch.writer()?;
        }
        if batch.store.generation(file.agent, &source.name)? != self.generation {
            tracing::debug!("{}: another process got there first; looking again", file.path.display());
            return Ok(Applied::Then(vec![self.task.clone()]));
        }
        match (outcome, &self.task.kind) {
            (Outcome::Unchanged, _) => tracing::debug!("{}: unchanged", file.path.display()),
            (Outcome::StillRefused(stat), _) => batch.refuse(file, source, stat)?,
            (Outcome::Gone, _) => batch.mark_gone(file)?,
            (Outcome::Failed { reason, .. }, TaskKind::Reparse(original)) => {
                tracing::warn!("{}: the stored copy cannot be read again: {reason}", file.path.display());
                batch.report.failed_files += 1;
                batch.writer()?.mark_broken(*original)?;
            }
            (Outcome::Failed { reason, stamp }, _) => batch.fail(file, Some(source), &reason, stamp)?,
            (Outcome::AlreadyStored { original, matched_bytes, is_whole, stat }, _) => {
                batch.update_file_state(file, Some(source), |before| {
                    let grew_to = if before.original == original { before.grew_to } else { 0 };
                    FileState { original, matched_bytes, grew_to, ..stat.to_file_state() }
                })?;
                if let Some((original, at)) = original.zip(stat.written_at).filter(|_| is_whole) {
                    batch.writer()?.backdate_last_write(original, at)?;
                }
            }
            (Outcome::Parts { changed, gone, stamp }, _) => {
                gone.into_iter().try_for_each(|part| batch.mark_gone(&FileId { part, ..file.clone() }))?;
                let kinds = changed.into_iter().map(TaskKind::Part).chain([TaskKind::FinishContainer(stamp)]);
                return Ok(Applied::Then(kinds.map(|kind| self.task.then(kind)).collect()));
            }
            (Outcome::Read { slice, context }, _) => {
                return self.apply_slice(*slice, context, batch, excluded);
            }
        }
        Ok(Applied::Done)
    }

    fn apply_slice(
        &mut self,
        mut slice: Slice,
        context: ReadContext,
        batch: &mut Batch,
        excluded: &ProjectSet,
    ) -> Result<Applied> {
        let handle = Arc::clone(&self.handle);
        let Transcript { file, source, .. } = &handle.transcript;
        tracing::debug!("{}: read {} bytes, up to {}", file.path.display(), slice.bytes, slice.progress.parsed);
        self.task.bytes = self.task.bytes.saturating_sub(slice.bytes);
        batch.report.bytes_read += slice.bytes;

        if !self.is_reparse() {
            let names_a_session = !slice.rows.is_empty();
            slice.rows = admitted(std::mem::take(&mut slice.rows), file.agent, batch.writer()?, excluded)?;
            if names_a_session && slice.rows.is_empty() && source.shape.is_kept() {
                batch.refuse(file, source, context.stat)?;
                return Ok(Applied::Done);
            }
        }
        batch.report.damaged_lines += slice.problems.damaged;
        batch.report.unknown_lines += slice.problems.unknown;

        let (is_last, now) = (slice.is_last, batch.now);
        self.write_slice(slice, context, now, batch.writer()?)?;
        self.generation = batch.store.generation(file.agent, &source.name)?;
        Ok(if is_last { Applied::Done } else { Applied::More })
    }

    fn write_slice(&mut self, slice: Slice, context: ReadContext, now: Timestamp, writer: &mut Writer) -> Result<()> {
        let replay = self.is_reparse();
        let Transcript { agent, file, relative, source } = &self.handle.transcript;
        let original = match (self.original, context.original) {
            (Some(original), _) => original,
            (None, Some(original)) if replay => writer.rewind_original(original).map(|()| original)?,
            (None, Some(original)) => original,
            (None, None) => {
                writer.add_original(file.agent, relative, source, agent.parser_version(), context.is_shorter_copy)?
            }
        };
        self.original = Some(original);
        // A partly read file counts as written now, so that its turn does not hit the idle timeout.
        let written_at =
            (!replay).then(|| context.stat.written_at.filter(|_| slice.is_last).map_or(now, |at| at.min(now)));

        slice.chunks.iter().try_for_each(|chunk| writer.add_chunk(original, chunk))?;
        let small_pieces = slice.chunks.iter().filter(|chunk| chunk.piece.size < CHUNK_SIZE / 4).count();
        writer.save_progress(original, &slice.progress, small_pieces, written_at)?;
        writer.add_problems(original, &slice.problems)?;
        if !replay {
            let (stamp, matched_bytes) = (context.stat.stamp.filter(|_| slice.is_last), slice.progress.size);
            let state = FileState {
                original: Some(original),
                stamp,
                matched_bytes,
                grew_to: matched_bytes,
                ..context.stat.to_file_state()
            };
            writer.save_file_state(file, Some(source), &state)?;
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
            // Earlier versions of an attachment are all kept. It has no rows to show whether one holds
            // content that the new version lacks.
            true if context.original.is_none() && !source.shape.is_attachment() => writer.supersede(original),
            _ => Ok(()),
        }
    }

    fn is_reparse(&self) -> bool {
        matches!(self.task.kind, TaskKind::Reparse(_))
    }
}

fn admitted(all: Vec<Rows>, agent: &str, writer: &mut Writer, excluded: &ProjectSet) -> Result<Vec<Rows>> {
    all.into_iter()
        .filter_map(|rows| writer.admits(agent, &rows, excluded).map(|admits| admits.then_some(rows)).transpose())
        .collect()
}
