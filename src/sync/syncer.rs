//! The writer thread: plans jobs, and commits their outcomes in transactions of a few megabytes.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::apply::{ActiveJob, Applied};
use super::batch::{Batch, StateChange};
use super::former_roots::files_gone;
use super::plan::{Next, plan, reparse_task};
use super::pool::{JobHandle, Pool};
use super::queue::{Queue, Task, TaskKind};
use super::rechecks::Rechecks;
use super::report::Report;
use super::repository::find_repository;
use super::roots::{AgentRoot, Sources};
use super::survey::survey;
use crate::store::{FileId, Import, Result, Store};
use crate::sys::stall;

/// The source bytes per transaction. The limit keeps memory flat and lets live files in between.
const TRANSACTION_BYTES: u64 = 16 << 20;
const TRANSACTION_FILES: usize = 2048;

/// In a long import, a transaction takes the bytes imported so far divided by this, up to what the
/// page cache holds. Each commit rewrites much of one index, which grows with the archive.
const IMPORT_DIVISOR: u64 = 16;
const MAX_TRANSACTION_BYTES: u64 = 40 << 20;

/// A transaction with more bytes or files than these starts an import.
const IMPORT_BYTES: u64 = 2 << 20;
const IMPORT_FILES: usize = 256;

/// How many backlog jobs are planned ahead of the workers.
const JOBS_AHEAD: usize = 64;

/// How long a step waits for its first outcome. It is short so that the caller can handle signals.
const FIRST_WAIT: Duration = Duration::from_millis(50);

/// How long a step waits for each further outcome. It is short because the write lock is held.
const NEXT_WAIT: Duration = Duration::from_millis(20);

pub(crate) struct Syncer<'s> {
    pub(super) store: &'s Store,
    sources: Sources,
    pool: Pool,
    queue: Queue,
    active: HashMap<u64, ActiveJob>,
    last_job_id: u64,
    /// Changes that need no reading, for the next transaction.
    state_changes: Vec<StateChange>,
    import: Option<Import<'s>>,
    rechecks: Rechecks,
    stores_records: bool,
    /// The roots in which work was skipped because they did not respond.
    skipped_roots: BTreeSet<PathBuf>,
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
            last_job_id: 0,
            state_changes: Vec::new(),
            import: None,
            rechecks: Rechecks::default(),
            stores_records: true,
            skipped_roots: BTreeSet::new(),
        }
    }

    pub(super) fn without_records(self) -> Self {
        Self { stores_records: false, ..self }
    }

    /// Tries again to resolve the roots that did not respond when they were named.
    pub fn resolved_sources(&mut self) -> &Sources {
        self.sources.roots.iter_mut().for_each(AgentRoot::resolve);
        &self.sources
    }

    /// Adds the roots of profiles and projects that have appeared, and returns whether there were any.
    pub fn add_new_roots(&mut self) -> bool {
        // If the archive cannot be read now, the next check finds the projects.
        let has_projects = self.sources.add_projects(self.store).is_ok_and(|added| !added.is_empty());
        self.sources.profiles.add_to(&mut self.sources.roots) || has_projects
    }

    /// The roots that did not respond since the last call. Only a scan finds the changes that were skipped.
    pub fn take_skipped_roots(&mut self) -> BTreeSet<PathBuf> {
        std::mem::take(&mut self.skipped_roots)
    }

    /// Queues every file that changed since the last sync. Returns the total number of files.
    pub fn scan(&mut self, now: Timestamp) -> Result<usize> {
        self.store.set_excluded_projects(&self.sources.excluded_projects, now)?;
        self.update_projects(now)?;
        self.queue_reparses()?;
        self.resolved_sources();
        // Most agents are not installed, and each has several roots.
        let mut roots = self.sources.roots.clone();
        let absent = stall::absent(roots.iter().map(|root| root.top().to_owned()).collect());
        roots.retain(|root| !absent.iter().any(|folder| folder.as_os_str() == root.top().as_os_str()));
        let files = self.scan_roots(&roots)?;
        self.state_changes.extend(files_gone(self.store, &roots)?.into_iter().map(StateChange::Gone));
        Ok(files)
    }

    /// Adds and scans the roots in projects that have become known. Returns the number of their files.
    pub fn add_new_projects(&mut self) -> Result<usize> {
        let roots = self.sources.add_projects(self.store)?;
        self.scan_roots(&roots)
    }

    fn scan_roots(&mut self, roots: &[AgentRoot]) -> Result<usize> {
        let mut files = 0;
        for root in roots {
            let survey = survey(self.store, root, &self.sources.exclusions)?;
            tracing::debug!("{}: {} files, {} new or changed", root.path.display(), survey.files, survey.changed.len());
            files += survey.files;
            self.skipped_roots.extend(survey.is_unresponsive.then(|| root.path.clone()));
            for (transcript, bytes) in
                survey.changed.into_iter().chain(survey.provisional.into_iter().map(|container| (container, 0)))
            {
                self.queue.push(Task { transcript, kind: TaskKind::Check, is_live: false, bytes });
            }
            self.state_changes.extend(survey.gone.into_iter().map(|path| StateChange::Gone(root.file(path))));
            self.state_changes.extend(
                survey
                    .unreadable
                    .into_iter()
                    .map(|(path, error)| StateChange::Unreadable(root.file(path), error.to_string())),
            );
        }
        Ok(files)
    }

    /// Applies the names in the settings, and looks up the repositories that are still unknown.
    fn update_projects(&mut self, now: Timestamp) -> Result<()> {
        // The names are saved only once, so that a daemon does not undo a sync with newer settings.
        if let Some(names) = &self.sources.project_names {
            self.store.set_project_names(names, now)?;
            self.sources.project_names = None;
        }
        self.store.look_up_repositories(find_repository, now)
    }

    fn queue_reparses(&mut self) -> Result<()> {
        for &agent in crate::agents::ALL {
            for original in self.store.stale_originals(agent.name(), agent.parser_version())? {
                if let Some(task) = reparse_task(agent, &original) {
                    self.queue.push(task);
                }
            }
        }
        Ok(())
    }

    /// Queues paths that may have changed, ahead of any import.
    pub fn queue_changed(&mut self, paths: &[PathBuf]) {
        let Sources { roots, exclusions, .. } = &self.sources;
        let transcripts = paths.iter().flat_map(|path| roots.iter().filter_map(|root| root.transcript(path)));
        for transcript in transcripts.filter(|transcript| !exclusions.excludes_file(&transcript.relative)) {
            self.queue.push(Task { transcript, kind: TaskKind::Check, is_live: true, bytes: 0 });
        }
    }

    /// Queues the containers that are due for another look, and returns how long it is until the next one is.
    pub fn queue_rechecks(&mut self, now: Instant) -> Option<Duration> {
        self.rechecks.take_due(now).into_iter().for_each(|task| self.queue.push(task));
        self.rechecks.next_due().map(|due| due.saturating_duration_since(now))
    }

    /// Queues a whole pass over each session of which only the end was read.
    pub fn queue_unchecked(&mut self, now: Instant) {
        self.rechecks.hurry(now);
        self.queue_rechecks(now);
    }

    pub fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.state_changes.is_empty()
    }

    /// An estimate of the bytes left to read.
    pub fn bytes_behind(&self) -> u64 {
        self.queue.bytes() + self.active.values().map(|active| active.task.bytes).sum::<u64>()
    }

    /// Commits at most one transaction. If that fails, all its tasks are queued again.
    pub fn step(&mut self, now: Timestamp) -> Result<Report> {
        let mut finished = Vec::new();
        let outcome = self.transact(now, &mut finished);
        if outcome.is_ok() {
            self.state_changes.clear();
        } else {
            finished.extend(self.active.drain().map(|(_, active)| active.into_task()));
            self.queue.push_next(finished.iter().cloned());
        }
        finished.iter().for_each(|task| self.queue.release(task));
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
        (imported / IMPORT_DIVISOR).clamp(TRANSACTION_BYTES, MAX_TRANSACTION_BYTES)
    }

    /// Tasks in `finished` keep their names locked until the commit, so that the next job for a file
    /// sees the earlier job's writes.
    fn transact(&mut self, now: Timestamp, finished: &mut Vec<Task>) -> Result<Report> {
        let mut batch = Batch::new(self.store, now, self.stores_records);
        self.cancel_stalled_jobs(finished);
        self.dispatch(finished)?;
        let mut wait = FIRST_WAIT;
        while !self.active.is_empty()
            && batch.report.bytes_read < self.transaction_bytes()
            && finished.len() < TRANSACTION_FILES
        {
            let Some((job_id, outcome)) = self.pool.next_outcome(wait) else { break };
            wait = NEXT_WAIT;
            let Some(active) = self.active.get_mut(&job_id) else { continue };
            let applied = active.apply(outcome, &mut batch, &self.sources.excluded_projects)?;
            // An import ends by merging the index, which a new turn in a long document must not pay for.
            let new_bytes = batch.report.bytes_read - batch.rewritten_bytes;
            if (new_bytes > IMPORT_BYTES || finished.len() > IMPORT_FILES) && self.import.is_none() {
                self.import = Some(self.store.begin_import()?);
            }
            match applied {
                Applied::More => continue,
                Applied::Done => {}
                Applied::Then(tasks) => self.queue.push_next(tasks.into_iter()),
            }
            finished.extend(self.active.remove(&job_id).map(ActiveJob::into_task));
            self.dispatch(finished)?;
        }
        self.state_changes.iter().try_for_each(|change| change.apply(&mut batch))?;
        if batch.has_new_stale_originals {
            self.queue_reparses()?;
        }
        batch.commit()
    }

    fn cancel_stalled_jobs(&mut self, finished: &mut Vec<Task>) {
        self.pool.replace_stalled_threads();
        let stalled = self.active.extract_if(|_, active| stall::is_stalled(&active.task.transcript.file.path));
        for (_, active) in stalled.collect::<Vec<_>>() {
            self.skip(active.into_task(), finished);
        }
    }

    /// Gives up a task whose root does not respond.
    fn skip(&mut self, task: Task, finished: &mut Vec<Task>) {
        if let Some(listing) = task.listing() {
            listing.skip_part();
        }
        let FileId { agent, path, .. } = &task.transcript.file;
        let roots = self.sources.roots.iter().filter(|root| root.agent.name() == *agent);
        let root = roots.filter(|root| path.starts_with(root.top())).min_by_key(|root| !path.starts_with(&root.path));
        self.skipped_roots.extend(root.map(|root| root.path.clone()));
        finished.push(task);
    }

    fn dispatch(&mut self, finished: &mut Vec<Task>) -> Result<()> {
        while let Some(task) = self.queue.pop(self.active.len() < JOBS_AHEAD) {
            if stall::is_stalled(&task.transcript.file.path) {
                self.skip(task, finished);
                continue;
            }
            if let TaskKind::FinishContainer(listing) = &task.kind {
                self.rechecks.schedule(listing, Instant::now());
            }
            let next = self.store.snapshot(|| plan(&task, self.store));
            match next.inspect_err(|_| finished.push(task.clone()))? {
                Next::Work { transcript, plan, generation } => {
                    self.last_job_id += 1;
                    let (handle, is_live) = (JobHandle::new(self.last_job_id, transcript), task.is_live);
                    self.active.insert(handle.id, ActiveJob::new(task, &handle, generation));
                    self.pool.submit(handle, plan, is_live, self.active.len());
                    continue;
                }
                Next::First(kind) => self.queue.push_next([task.then(kind), task.clone()].into_iter()),
                Next::StateChange(change) => self.state_changes.push(change),
                Next::Nothing => {}
            }
            finished.push(task);
        }
        Ok(())
    }
}
