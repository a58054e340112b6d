//! Applies a worker's outcome to the current transaction.

use std::sync::Arc;

use jiff::Timestamp;

use super::batch::Batch;
use super::outcome::{Outcome, ReadContext, Target};
use super::pool::JobHandle;
use super::queue::{Task, TaskKind};
use super::roots::Transcript;
use super::slice_reader::Slice;
use crate::model::{ProjectSet, Source};
use crate::store::{
    FileId, FileState, Generation, NewVersion, Origin, OriginalId, Pass, Result, Rows, Writer, Yielded,
};

/// A job that was sent to the pool and is not yet finished.
pub(super) struct ActiveJob {
    pub task: Task,
    handle: Arc<JobHandle>,
    generation: Generation,
    /// The original that receives its slices. `None` until the first slice is written.
    original: Option<OriginalId>,
    yielded: Yielded,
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
        Self { task, handle: Arc::clone(handle), generation, original: None, yielded: Yielded::default() }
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
            (Outcome::Parts { changed, gone, listing }, _) => {
                gone.into_iter().try_for_each(|part| batch.mark_gone(&FileId { part, ..file.clone() }))?;
                return Ok(Applied::Then(self.task.for_parts(listing.only_changed(changed, batch.store)?, &listing)));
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
        batch.rewritten_bytes +=
            if matches!(context.target, Target::Rewrite { .. } | Target::RewriteEnd(_)) { slice.bytes } else { 0 };

        let is_transcript = source.shape.is_kept() && !source.companion;
        if is_transcript && !slice.problems.located.is_empty() && !slice.rows.iter().any(Rows::has_records) {
            batch.writer()?.declare_unreadable(file.agent, &source.name, &mut slice.rows)?;
        }
        let original = match context.target {
            Target::Append(original) | Target::Reparse(original) | Target::Import(original) => Some(original),
            Target::New { .. } | Target::Rewrite { .. } | Target::RewriteEnd(_) => self.original,
        };
        let writer = batch.writer()?;
        let unnamed = original.map(|id| Ok((!writer.has_session(id)?).then_some(id))).transpose()?.flatten();
        if !self.is_reparse() || unnamed.is_some() {
            let names_a_session = !slice.rows.is_empty();
            slice.rows = admitted(std::mem::take(&mut slice.rows), file.agent, writer, excluded)?;
            if names_a_session && slice.rows.is_empty() && source.shape.is_kept() {
                unnamed.into_iter().try_for_each(|original| writer.discard_refused(original))?;
                if !self.is_reparse() {
                    batch.refuse(file, source, context.stat)?;
                }
                return Ok(Applied::Done);
            }
        }
        if !batch.stores_records {
            slice.rows.iter_mut().for_each(Rows::drop_records);
        }
        batch.report.damaged_lines += slice.problems.damaged;
        batch.report.unknown_lines += slice.problems.unknown;

        let (is_last, now) = (slice.is_last, batch.now);
        batch.has_new_stale_originals |= self.write_slice(slice, context, now, batch.writer()?)?;
        self.generation = batch.store.generation(file.agent, &source.name)?;
        Ok(if is_last { Applied::Done } else { Applied::More })
    }

    /// Returns whether other originals became stale.
    fn write_slice(&mut self, slice: Slice, context: ReadContext, now: Timestamp, writer: &mut Writer) -> Result<bool> {
        let Transcript { agent, file, relative, source } = &self.handle.transcript;
        let (parser, modified_at) = (agent.parser_version(), context.stat.written_at.map_or(now, |at| at.min(now)));
        let head = slice.progress.head;
        let version =
            NewVersion { file, relative, source, parser, written_at: modified_at, head, is_secondary_copy: false };
        let mut previous = None;
        let original = match (self.original, context.target) {
            (Some(original), _) | (None, Target::Append(original) | Target::Import(original)) => original,
            (None, Target::Reparse(original)) => writer.rewind_original(original, parser).map(|()| original)?,
            (None, Target::Rewrite { original, loses_content }) => {
                let previous = *previous.insert(writer.begin_rewrite(original, &version)?);
                if loses_content {
                    writer.pin(previous)?;
                }
                original
            }
            (None, Target::RewriteEnd(original)) => {
                previous = Some(writer.begin_rewrite_of_end(original, &version)?);
                original
            }
            (None, Target::New { is_shorter_copy }) => {
                writer.add_original(&NewVersion { is_secondary_copy: is_shorter_copy, ..version })?
            }
        };
        self.original = Some(original);
        writer.note_origin(original)?;
        let pass = match context.target {
            Target::New { .. } | Target::Append(_) | Target::Import(_) => Pass::Append,
            Target::Rewrite { .. } | Target::RewriteEnd(_) => Pass::Rewrite,
            Target::Reparse(_) => Pass::Reparse,
        };
        // A partly read file counts as written now, so that its turn does not hit the idle timeout.
        let written_at = (pass != Pass::Reparse).then_some(if slice.is_last { modified_at } else { now });

        if pass == Pass::Append {
            slice.chunks.iter().try_for_each(|chunk| writer.add_chunk(original, chunk))?;
        }
        // A document's pieces are small on purpose, so they are never merged.
        let whole = source.shape.is_whole();
        let small_pieces = slice.chunks.iter().filter(|chunk| !whole && chunk.piece.is_small()).count();
        writer.save_progress(original, &slice.progress, small_pieces, written_at)?;
        writer.add_problems(original, &slice.problems)?;
        if !self.is_reparse() {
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
        let origin = Origin {
            agent: file.agent,
            name: &source.name,
            original,
            repeats: source.repeats,
            kept: source.shape.is_kept(),
            whole,
            is_full: source.rank >= Source::FULL_RANK,
            is_fallback: source.is_fallback,
            pass,
            is_last: slice.is_last,
            written_at,
            modified_at: context.stat.written_at,
            is_growth: matches!(context.target, Target::Append(_) | Target::Rewrite { .. } | Target::RewriteEnd(_)),
        };
        slice.rows.into_iter().try_for_each(|rows| writer.write_rows(origin, rows, &mut self.yielded))?;

        match (context.target, previous) {
            _ if !slice.is_last => {}
            (Target::RewriteEnd(_), Some(previous)) => {
                writer.finish_rewrite_of_end(original, previous, &slice.chunks)?
            }
            (_, Some(previous)) => writer.finish_rewrite(original, previous, &slice.chunks, &self.yielded)?,
            (Target::Import(_), _) => writer.mark_parsed(original, parser)?,
            (Target::Reparse(_), _) => {
                writer.mark_parsed(original, parser)?;
                return writer.retract_missing(origin, &self.yielded);
            }
            // Earlier versions of an attachment are all kept. It has no rows to show whether one holds
            // content that the new version lacks.
            (Target::New { .. }, _) if !source.shape.is_attachment() => writer.supersede(original)?,
            _ => {}
        }
        Ok(false)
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
