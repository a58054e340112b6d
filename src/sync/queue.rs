//! The queue of tasks. Two tasks for the same file, or for copies of it, never run at once.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::container::Listing;
use super::roots::Transcript;
use crate::model::Part;
use crate::store::OriginalId;

/// If more of a container's sessions than this have changed, they are an import and join the backlog.
const MAX_LIVE_PARTS: usize = 64;

#[derive(Clone)]
pub(super) struct Task {
    pub transcript: Transcript,
    pub kind: TaskKind,
    /// The watcher reported the file, so the task runs ahead of the backlog.
    pub is_live: bool,
    /// An estimate of the bytes left to read.
    pub bytes: u64,
}

#[derive(Clone)]
pub(super) enum TaskKind {
    Check,
    /// Lists a container again, although it has not changed.
    Relist,
    Reparse(OriginalId),
    /// Reads one session of a container. The task's transcript is that session's export.
    Part(Part, Arc<Listing>),
    /// Saves the container's stamp, after its parts have been read.
    FinishContainer(Arc<Listing>),
}

/// Copies of a file have the same name, and a task locks it while it runs.
#[derive(PartialEq, Eq, Hash)]
struct LockName {
    agent: &'static str,
    source: String,
    is_container: bool,
}

impl LockName {
    fn of(Transcript { file, source, .. }: &Transcript) -> Self {
        Self { agent: file.agent, source: source.name.clone(), is_container: source.shape.container().is_some() }
    }
}

/// A task holds the lock on its own name. The tasks for a container's sessions also share the container's
/// lock from when they are queued, so its next task runs only after all of them are committed.
struct Lock {
    holders: usize,
    waiting: VecDeque<Task>,
}

impl Task {
    fn name(&self) -> LockName {
        LockName::of(&self.transcript)
    }

    /// The listing that found the task's session, if that is in a container.
    pub fn listing(&self) -> Option<&Listing> {
        if let TaskKind::Part(_, listing) = &self.kind { Some(listing) } else { None }
    }

    pub fn then(&self, kind: TaskKind) -> Self {
        Self { kind, bytes: 0, ..self.clone() }
    }

    /// The tasks that read the changed sessions of this task's container.
    pub fn for_parts(&self, changed: Vec<Part>, listing: &Arc<Listing>) -> Vec<Self> {
        let is_live = self.is_live && changed.len() <= MAX_LIVE_PARTS;
        let bytes = self.bytes / changed.len().max(1) as u64;
        let parts = changed.into_iter().filter_map(|part| {
            let transcript = listing.transcript_of(&part)?;
            Some(Self { transcript, kind: TaskKind::Part(part, Arc::clone(listing)), is_live, bytes })
        });
        parts.chain([self.then(TaskKind::FinishContainer(Arc::clone(listing)))]).collect()
    }
}

#[derive(Default)]
pub(super) struct Queue {
    live: VecDeque<Task>,
    backlog: VecDeque<Task>,
    locked: HashMap<LockName, Lock>,
    /// Waiting tasks that now hold the lock on their name.
    ready: VecDeque<Task>,
    bytes: u64,
}

impl Queue {
    pub fn push(&mut self, task: Task) {
        self.bytes += task.bytes;
        if task.is_live { &mut self.live } else { &mut self.backlog }.push_back(task);
    }

    /// Queues tasks ahead of all others that have their name. Call it before releasing the task that they follow.
    pub fn push_next(&mut self, tasks: impl DoubleEndedIterator<Item = Task>) {
        for task in tasks.rev() {
            self.bytes += task.bytes;
            if let Some(lock) =
                task.listing().and_then(|listing| self.locked.get_mut(&LockName::of(&listing.container)))
            {
                lock.holders += 1;
            }
            match self.locked.get_mut(&task.name()) {
                Some(lock) => &mut lock.waiting,
                None if task.is_live => &mut self.live,
                None => &mut self.backlog,
            }
            .push_front(task);
        }
    }

    /// The next task whose name is not locked. The name stays locked until `release`.
    pub fn pop(&mut self, with_backlog: bool) -> Option<Task> {
        let task = self.ready.pop_front().or_else(|| self.pop_unlocked(with_backlog))?;
        self.bytes -= task.bytes;
        Some(task)
    }

    fn pop_unlocked(&mut self, with_backlog: bool) -> Option<Task> {
        loop {
            let task = self.live.pop_front().or_else(|| self.backlog.pop_front_if(|_| with_backlog))?;
            let Some(Lock { waiting, .. }) = self.locked.get_mut(&task.name()) else {
                self.locked.insert(task.name(), Lock { holders: 1, waiting: VecDeque::new() });
                return Some(task);
            };
            let is_duplicate = |other: &Task| {
                matches!((&other.kind, &task.kind), (TaskKind::Check, TaskKind::Check))
                    && other.transcript.file == task.transcript.file
                    && other.is_live == task.is_live
            };
            if waiting.iter().any(is_duplicate) {
                self.bytes -= task.bytes;
            } else {
                waiting.push_back(task);
            }
        }
    }

    pub fn release(&mut self, task: &Task) {
        self.unlock(&task.name());
        if let Some(listing) = task.listing() {
            self.unlock(&LockName::of(&listing.container));
        }
    }

    fn unlock(&mut self, name: &LockName) {
        let Some(lock) = self.locked.get_mut(name) else { return };
        if lock.holders > 1 {
            lock.holders -= 1;
        } else if let Some(next) = lock.waiting.pop_front() {
            self.ready.push_back(next);
        } else {
            self.locked.remove(name);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.live.is_empty() && self.backlog.is_empty() && self.locked.is_empty()
    }

    pub fn backlog(&self) -> usize {
        self.backlog.len()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}
