//! The queue of tasks. Two tasks for the same file, or for copies of it, never run at once.

use std::collections::{HashMap, VecDeque};

use super::roots::Transcript;
use crate::model::{Digest, Part};
use crate::store::OriginalId;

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
    Reparse(OriginalId),
    /// Reads one session of the task's container.
    Part(Part),
    /// Saves the container's stamp, after its parts have been read.
    FinishContainer(Digest),
}

/// An agent and a source name. Copies of a file have the same name, and a task locks it while it runs.
pub(super) type LockName = (&'static str, String);

impl Task {
    pub fn name(&self) -> LockName {
        (self.transcript.file.agent, self.transcript.source.name.clone())
    }

    pub fn then(&self, kind: TaskKind) -> Self {
        Self { kind, bytes: 0, ..self.clone() }
    }
}

#[derive(Default)]
pub(super) struct Queue {
    live: VecDeque<Task>,
    backlog: VecDeque<Task>,
    /// The locked names, each with the tasks that wait for it.
    locked: HashMap<LockName, VecDeque<Task>>,
    /// Waiting tasks that now hold the lock on their name.
    ready: VecDeque<Task>,
    bytes: u64,
}

impl Queue {
    pub fn push(&mut self, task: Task) {
        self.bytes += task.bytes;
        if task.is_live { &mut self.live } else { &mut self.backlog }.push_back(task);
    }

    /// Queues tasks ahead of all others that wait for their name. The caller must hold the lock on
    /// that name.
    pub fn push_next(&mut self, tasks: impl DoubleEndedIterator<Item = Task>) {
        for task in tasks.rev() {
            self.bytes += task.bytes;
            self.locked.entry(task.name()).or_default().push_front(task);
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
            let Some(waiting) = self.locked.get_mut(&task.name()) else {
                self.locked.insert(task.name(), VecDeque::new());
                return Some(task);
            };
            let is_duplicate = |other: &Task| {
                matches!((&other.kind, &task.kind), (TaskKind::Check, TaskKind::Check))
                    && other.transcript.file == task.transcript.file
            };
            if waiting.iter().any(is_duplicate) {
                self.bytes -= task.bytes;
            } else {
                waiting.push_back(task);
            }
        }
    }

    pub fn release(&mut self, name: &LockName) {
        match self.locked.get_mut(name).and_then(VecDeque::pop_front) {
            Some(next) => self.ready.push_back(next),
            None => drop(self.locked.remove(name)),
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
