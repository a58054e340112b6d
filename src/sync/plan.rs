//! Gathers what the archive knows about a file, so that a worker need not ask.

use std::collections::HashMap;

use super::batch::Note;
use super::queue::{Task, TaskKind};
use super::roots::Transcript;
use crate::agents::Agent;
use crate::model::{Container, Digest, Part};
use crate::store::{FileId, FileState, Generation, Original, Result, Store};

/// What the archive knows that bears on a file, gathered by the writer for a worker.
pub(super) enum Plan {
    File(Known),
    /// One session of an agent's database.
    Part {
        known: Known,
        container: &'static dyn Container,
        part: Part,
    },
    /// List the sessions of a container.
    Container {
        container: &'static dyn Container,
        stamp: Option<Digest>,
        parts: HashMap<String, Option<Digest>>,
    },
    /// Parse a stored original again.
    Replay(Original),
}

pub(super) struct Known {
    pub sighting: FileState,
    /// The stored versions that the file might be or continue, the likeliest first.
    pub candidates: Vec<Original>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every task is work")]
pub(super) enum Next {
    /// The plan holds for as long as the file's originals are at this generation.
    Work {
        transcript: Transcript,
        plan: Plan,
        generation: Generation,
    },
    /// Another errand has to be run before this one.
    First(TaskKind),
    Note(Note),
    Nothing,
}

pub(super) fn plan(task: &Task, store: &Store) -> Result<Next> {
    let transcript = &task.transcript;
    let (agent, file) = (transcript.agent, &transcript.file);
    let work = |transcript: Transcript, plan| {
        Ok(Next::Work { generation: store.generation(file.agent, &transcript.source.name)?, transcript, plan })
    };
    let is_stale = |original: &Original| original.parser != agent.parser_version();

    let container = transcript.source.shape.container();
    let target = match &task.errand {
        TaskKind::Reparse(id) => {
            let stale = store.original(*id)?.filter(|original| is_stale(original) && !original.broken);
            let Some((replay, original)) = stale.and_then(|original| Some((replay_of(agent, &original)?, original)))
            else {
                return Ok(Next::Nothing);
            };
            return work(replay.transcript, Plan::Replay(original));
        }
        TaskKind::Settle(stamp) => {
            let all_read = store.part_stamps(file)?.values().all(Option::is_some);
            return Ok(Next::Note(Note::Settled(Box::new(transcript.clone()), all_read.then_some(*stamp))));
        }
        TaskKind::Check => {
            if let Some(container) = container {
                let stamp = store.file_state(file)?.and_then(|sighting| sighting.stamp);
                return work(transcript.clone(), Plan::Container { container, stamp, parts: store.part_stamps(file)? });
            }
            Some(transcript.clone())
        }
        TaskKind::Part(part) => export_of(transcript, part),
    };
    let Some(target) = target else { return Ok(Next::Nothing) };

    let sighting = store.file_state(&target.file)?.unwrap_or_default();
    let mut candidates = store.originals_with_a_path(file.agent, &target.source.name)?;
    // The saved state of another reader is of no use, so the stored bytes are parsed again first.
    let replayable = |original: &&Original| {
        original.kept && is_stale(original) && !original.broken && agent.source(&original.relative).is_some()
    };
    if let Some(stale) = candidates.iter().find(replayable) {
        return Ok(Next::First(TaskKind::Reparse(stale.id)));
    }
    candidates.retain(|original| !is_stale(original));
    candidates.sort_by_key(|original| Some(original.id) != sighting.original);
    let known = Known { sighting, candidates };
    match (&task.errand, container) {
        (TaskKind::Part(part), Some(container)) => work(target, Plan::Part { known, container, part: part.clone() }),
        _ => work(target, Plan::File(known)),
    }
}

/// The document that stands for one session of a database.
fn export_of(database: &Transcript, part: &Part) -> Option<Transcript> {
    let relative = database.relative.with_file_name(&part.file_name);
    let file = FileId { part: part.file_name.clone(), ..database.file.clone() };
    Some(Transcript { agent: database.agent, file, source: database.agent.source(&relative)?, relative })
}

/// `None` if the agent no longer reads such a file.
pub(super) fn replay_of(agent: &'static dyn Agent, original: &Original) -> Option<Task> {
    let file = FileId { agent: agent.name(), path: original.relative.clone(), part: String::new() };
    let transcript =
        Transcript { agent, file, relative: original.relative.clone(), source: agent.source(&original.relative)? };
    Some(Task { transcript, errand: TaskKind::Reparse(original.id), is_live: false, bytes: original.progress.size })
}
