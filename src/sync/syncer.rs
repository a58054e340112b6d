//! The writer's side: plans jobs, and commits what they yield in transactions of a few megabytes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use super::apply::{Active, Applied};
use super::batch::{Batch, Note};
use super::plan::{Next, plan, replay_of};
use super::pool::{Pool, Ticket};
use super::queue::{Queue, Task, TaskKind};
use super::report::Report;
use super::roots::Sources;
use super::survey::survey;
use crate::store::{Import, Result, Store};

/// Source bytes in one transaction, so that memory stays flat and live files get their turn.
const TRANSACTION_BYTES: u64 = 16 << 20;
const TRANSACTION_FILES: usize = 2048;

/// Each commit rewrites much of one index, which grows with the archive. So a long import commits
/// this share of what it has read at a time, up to what the cache holds.
const SHARE_OF_IMPORT: u64 = 16;
const LARGEST_TRANSACTION: u64 = 40 << 20;

/// A transaction that has taken in this much is part of an import.
const IMPORT_BYTES: u64 = 2 << 20;
const IMPORT_FILES: usize = 256;

/// Jobs of the backlog that are planned ahead of the workers.
const JOBS_AHEAD: usize = 64;

/// How long a step waits for its first outcome, so that its caller soon hears of a signal.
const FIRST_WAIT: Duration = Duration::from_millis(50);

/// How long the write lock is held while waiting for more. A slow disk must not hold it.
const NEXT_WAIT: Duration = Duration::from_millis(20);

pub(crate) struct Syncer<'s> {
    pub(super) store: &'s Store,
    sources: Sources,
    pool: Pool,
    queue: Queue,
    active: HashMap<u64, Active>,
    last_ticket: u64,
    /// Changes that need no reading, for the next transaction.
    notes: Vec<Note>,
    import: Option<Import<'s>>,
}

impl<'s> Syncer<'s> {
    pub fn new(store: &'s Store, sources: Sources) -> Self {
        let pool = Pool::new(store.path());
        Self {
            store,
            sources,
            pool,
            queue: Queue::default(),
            active: HashMap::new(),
            last_ticket: 0,
            notes: Vec::new(),
            import: None,
        }
    }

    /// Queues all that has changed since the archive last saw it. Returns how many files there are.
    pub fn scan(&mut self, now: Timestamp) -> Result<usize> {
        self.store.set_excluded_projects(&self.sources.excluded_projects, now)?;
        self.queue_replays()?;
        let mut files = 0;
        for root in &self.sources.roots {
            let survey = survey(self.store, root, &self.sources.exclusions)?;
            tracing::debug!("{}: {} files, {} new or changed", root.path.display(), survey.files, survey.changed.len());
            files += survey.files;
            for (transcript, bytes) in survey.changed {
                self.queue.push(Task { transcript, errand: TaskKind::Check, is_live: false, bytes });
            }
            self.notes.extend(survey.gone.into_iter().map(|path| Note::Gone(root.file(path))));
            self.notes.extend(
                survey.unreadable.into_iter().map(|(path, error)| Note::Unreadable(root.file(path), error.to_string())),
            );
        }
        Ok(files)
    }

    fn queue_replays(&mut self) -> Result<()> {
        for &agent in crate::agents::ALL {
            for original in self.store.stale_originals(agent.name(), agent.parser_version())? {
                if let Some(task) = replay_of(agent, &original) {
                    self.queue.push(task);
                }
            }
        }
        Ok(())
    }

    /// Queues paths that may have changed, ahead of any import.
    pub fn notice(&mut self, paths: &[PathBuf]) {
        let Sources { roots, exclusions, .. } = &self.sources;
        let transcripts = paths.iter().flat_map(|path| roots.iter().filter_map(|root| root.transcript(path)));
        for transcript in transcripts.filter(|transcript| !exclusions.excludes_file(&transcript.relative)) {
            self.queue.push(Task { transcript, errand: TaskKind::Check, is_live: true, bytes: 0 });
        }
    }

    pub fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.notes.is_empty()
    }

    /// About how much is waiting to be read.
    pub fn bytes_behind(&self) -> u64 {
        self.queue.bytes() + self.active.values().map(|active| active.task.bytes).sum::<u64>()
    }

    /// Commits one transaction at most. After a failure all its work is queued again.
    pub fn step(&mut self, now: Timestamp) -> Result<Report> {
        let mut finished = Vec::new();
        let outcome = self.transact(now, &mut finished);
        if outcome.is_ok() {
            self.notes.clear();
        } else {
            finished.extend(self.active.drain().map(|(_, active)| active.into_task()));
            self.queue.push_next(finished.iter().cloned());
        }
        finished.iter().for_each(|task| self.queue.release(&task.name()));
        if self.active.is_empty() {
            self.pool.discard_outcomes();
        }
        let is_idle = self.is_idle();
        let is_near_end =
            self.bytes_behind() < 2 * self.transaction_bytes() && self.queue.backlog() < 2 * TRANSACTION_FILES;
        if let Some(import) = &mut self.import
            && let Ok(Report { bytes_read: bytes @ 1.., .. }) = outcome
        {
            import.committed(bytes, is_near_end, now);
        }
        if let Some(import) = self.import.take_if(|_| is_idle) {
            import.end();
        }
        outcome
    }

    fn transaction_bytes(&self) -> u64 {
        let imported = self.import.as_ref().map_or(0, Import::bytes);
        (imported / SHARE_OF_IMPORT).clamp(TRANSACTION_BYTES, LARGEST_TRANSACTION)
    }

    /// Tasks in `finished` keep their names until the commit, so that workers see all earlier work.
    fn transact(&mut self, now: Timestamp, finished: &mut Vec<Task>) -> Result<Report> {
        let mut batch = Batch::new(self.store, now);
        self.dispatch(finished)?;
        let mut wait = FIRST_WAIT;
        while !self.active.is_empty()
            && batch.report.bytes_read < self.transaction_bytes()
            && finished.len() < TRANSACTION_FILES
        {
            let Some((ticket, outcome)) = self.pool.next_outcome(wait) else { break };
            wait = NEXT_WAIT;
            let Some(active) = self.active.get_mut(&ticket) else { continue };
            let applied = active.apply(outcome, &mut batch, &self.sources.excluded_projects)?;
            if (batch.report.bytes_read > IMPORT_BYTES || finished.len() > IMPORT_FILES) && self.import.is_none() {
                self.import = Some(self.store.begin_import()?);
            }
            match applied {
                Applied::More => continue,
                Applied::Done => {}
                Applied::Then(tasks) => self.queue.push_next(tasks.into_iter()),
            }
            finished.extend(self.active.remove(&ticket).map(Active::into_task));
            self.dispatch(finished)?;
        }
        self.notes.iter().try_for_each(|note| note.apply(&mut batch))?;
        batch.commit()
    }

    fn dispatch(&mut self, finished: &mut Vec<Task>) -> Result<()> {
        while let Some(task) = self.queue.pop(self.active.len() < JOBS_AHEAD) {
            let next = self.store.snapshot(|| plan(&task, self.store));
            match next.inspect_err(|_| finished.push(task.clone()))? {
                Next::Work { transcript, plan, generation } => {
                    self.last_ticket += 1;
                    let (ticket, is_live) = (Ticket::new(self.last_ticket, transcript), task.is_live);
                    self.active.insert(ticket.id, Active::new(task, &ticket, generation));
                    self.pool.submit(ticket, plan, is_live, self.active.len());
                    continue;
                }
                Next::First(errand) => self.queue.push_next([task.then(errand), task.clone()].into_iter()),
                Next::Note(note) => self.notes.push(note),
                Next::Nothing => {}
            }
            finished.push(task);
        }
        Ok(())
    }
}
