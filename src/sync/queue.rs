//! What is waiting to be read. Two tasks about one file, or its copies, never run at once.

use std::collections::{HashMap, VecDeque};

use super::roots::Transcript;
use crate::model::{Digest, Part};
use crate::store::OriginalId;

#[derive(Clone)]
pub(super) struct Task {
    pub transcript: Transcript,
    pub errand: TaskKind,
    /// Reported by the watcher, so it goes before a long import.
    pub is_live: bool,
    /// About how much there is to read.
    pub bytes: u64,
}

#[derive(Clone)]
pub(super) enum TaskKind {
    Check,
    Reparse(OriginalId),
    /// One session of the database that the task's transcript is.
    Part(Part),
    /// Marks the database as read, after its parts.
    Settle(Digest),
}

/// An agent, and a name that a file shares with its copies.
pub(super) type Name = (&'static str, String);

impl Task {
    pub fn name(&self) -> Name {
        (self.transcript.file.agent, self.transcript.source.name.clone())
    }

    pub fn then(&self, errand: TaskKind) -> Self {
        Self { errand, bytes: 0, ..self.clone() }
    }
}

#[derive(Default)]
pub(super) struct Queue {
    live: VecDeque<Task>,
    backlog: VecDeque<Task>,
    /// The names that are taken, each with the tasks that wait for it.
    taken: HashMap<Name, VecDeque<Task>>,
    /// Tasks that were handed a name by the one before them.
    ready: VecDeque<Task>,
    bytes: u64,
}

impl Queue {
    pub fn push(&mut self, task: Task) {
        self.bytes += task.bytes;
        if task.is_live { &mut self.live } else { &mut self.backlog }.push_back(task);
    }

    /// Queues tasks ahead of all others that wait for a name which the caller holds.
    pub fn push_next(&mut self, tasks: impl DoubleEndedIterator<Item = Task>) {
        for task in tasks.rev() {
            self.bytes += task.bytes;
            self.taken.entry(task.name()).or_default().push_front(task);
        }
    }

    /// The next task whose name is free. It holds the name until `release`.
    pub fn pop(&mut self, with_backlog: bool) -> Option<Task> {
        let task = self.ready.pop_front().or_else(|| self.pop_free(with_backlog))?;
        self.bytes -= task.bytes;
        Some(task)
    }

    fn pop_free(&mut self, with_backlog: bool) -> Option<Task> {
        loop {
            let task = self.live.pop_front().or_else(|| self.backlog.pop_front_if(|_| with_backlog))?;
            let Some(waiting) = self.taken.get_mut(&task.name()) else {
                self.taken.insert(task.name(), VecDeque::new());
                return Some(task);
            };
            let repeats = |other: &Task| {
                matches!((&other.errand, &task.errand), (TaskKind::Check, TaskKind::Check))
                    && other.transcript.file == task.transcript.file
            };
            if waiting.iter().any(repeats) {
                self.bytes -= task.bytes;
            } else {
                waiting.push_back(task);
            }
        }
    }

    pub fn release(&mut self, name: &Name) {
        match self.taken.get_mut(name).and_then(VecDeque::pop_front) {
            Some(next) => self.ready.push_back(next),
            None => drop(self.taken.remove(name)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.live.is_empty() && self.backlog.is_empty() && self.taken.is_empty()
    }

    pub fn backlog(&self) -> usize {
        self.backlog.len()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}
