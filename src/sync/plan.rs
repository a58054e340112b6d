//! Looks up what the archive has of a file, so that the worker rarely needs to query it.

use std::collections::HashMap;
use std::sync::Arc;

use super::batch::StateChange;
use super::container::{ListPlan, Listing};
use super::queue::{Task, TaskKind};
use super::roots::Transcript;
use crate::agents::Agent;
use crate::model::{Part, Scrubber};
use crate::store::{FileId, FileState, Generation, Original, Result, Store};

/// A worker's instructions, with the stored state that it needs.
pub(super) enum Plan {
    File(KnownFile),
    /// Export and read one session of a container.
    Part {
        known: KnownFile,
        listing: Arc<Listing>,
        part: Part,
    },
    Container(ListPlan),
    /// Parse a stored original again.
    Reparse(Original),
}

pub(super) struct KnownFile {
    pub state: FileState,
    /// The stored versions that the file might equal or continue, most likely first.
    pub candidates: Vec<Original>,
    /// A newer parser than ours has read one of them. Reading the file would undo its work.
    pub needs_newer_parser: bool,
    pub scrubber: Scrubber,
}

#[expect(clippy::large_enum_variant, reason = "nearly every task is work")]
pub(super) enum Next {
    /// The plan is valid only while the file's originals are at `generation`.
    Work {
        transcript: Transcript,
        plan: Plan,
        generation: Generation,
    },
    /// A task of this kind must run first.
    First(TaskKind),
    StateChange(StateChange),
    Nothing,
}

pub(super) fn plan(task: &Task, store: &Store) -> Result<Next> {
    let transcript = &task.transcript;
    let (agent, file) = (transcript.agent, &transcript.file);
    let work = |transcript: Transcript, plan| {
        Ok(Next::Work { generation: store.generation(file.agent, &transcript.source.name)?, transcript, plan })
    };
    let is_newer = |original: &Original| original.newest_parser > agent.parser_version();
    let is_stale = |original: &Original| original.parser != agent.parser_version() && !is_newer(original);

    match &task.kind {
        TaskKind::Reparse(id) => {
            let stale = store.original(*id)?.filter(|original| is_stale(original) && !original.broken);
            let Some((task, original)) = stale.and_then(|original| Some((reparse_task(agent, &original)?, original)))
            else {
                return Ok(Next::Nothing);
            };
            return work(task.transcript, Plan::Reparse(original));
        }
        TaskKind::FinishContainer(listing) => {
            let all_read = !listing.has_skipped_parts()
                && (listing.is_partial || store.part_stamps(file)?.values().all(Option::is_some));
            return Ok(Next::StateChange(StateChange::ContainerRead(
                Box::new(transcript.clone()),
                all_read.then(|| listing.stamp_to_save()),
            )));
        }
        TaskKind::Check | TaskKind::Relist if transcript.source.shape.container().is_some() => {
            let stamp = store.file_state(file)?.and_then(|state| state.stamp);
            let lists_recent = transcript.source.shape.container().is_some_and(|container| container.lists_recent());
            let is_partial = lists_recent && task.is_live && stamp.is_some();
            let parts = if is_partial { HashMap::new() } else { store.part_stamps(file)? };
            let stamp = stamp.filter(|_| matches!(task.kind, TaskKind::Check));
            let plan = ListPlan { stamp, parts, is_live: task.is_live, is_partial };
            return work(transcript.clone(), Plan::Container(plan));
        }
        TaskKind::Check | TaskKind::Relist | TaskKind::Part(..) => {}
    }

    let state = store.file_state(file)?.unwrap_or_default();
    let mut candidates = store.originals_with_a_path(file.agent, &transcript.source.name)?;
    // State that another parser version saved is unusable, so the stored bytes are parsed again first.
    let can_reparse = |original: &&Original| {
        original.kept && is_stale(original) && !original.broken && agent.source(&original.relative).is_some()
    };
    if let Some(stale) = candidates.iter().find(can_reparse) {
        return Ok(Next::First(TaskKind::Reparse(stale.id)));
    }
    candidates.retain(|original| !is_stale(original));
    candidates.sort_by_key(|original| Some(original.id) != state.original);
    let known = KnownFile {
        state,
        needs_newer_parser: candidates.iter().any(is_newer),
        candidates,
        scrubber: store.scrubber()?,
    };
    let plan = match &task.kind {
        TaskKind::Part(part, listing) => Plan::Part { known, listing: Arc::clone(listing), part: part.clone() },
        _ => Plan::File(known),
    };
    work(transcript.clone(), plan)
}

/// `None` if the agent no longer reads such a file.
pub(super) fn reparse_task(agent: &'static dyn Agent, original: &Original) -> Option<Task> {
    let file = FileId { agent: agent.name(), path: original.relative.clone(), part: String::new() };
    let transcript =
        Transcript { agent, file, relative: original.relative.clone(), source: agent.source(&original.relative)? };
    Some(Task { transcript, kind: TaskKind::Reparse(original.id), is_live: false, bytes: original.progress.size })
}
