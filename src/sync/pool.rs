//! The threads that read, parse and compress ahead of the writer.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, select_biased, unbounded};

use super::container::ContainerReader;
use super::job::{self, StartedJob};
use super::outcome::Outcome;
use super::plan::Plan;
use super::roots::Transcript;
use crate::store::Packer;
use crate::sys::stall::{self, Activity, Monitor, Verdict};

/// How many slices may wait for the writer. Together with the slice size, this bounds memory.
const SLICES_AHEAD: usize = 24;

/// With this many slices waiting, the writer is the bottleneck. The spare worker then pauses to leave
/// it a core.
const SPARE_PAUSE_SLICES: usize = SLICES_AHEAD / 3;
const SPARE_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// How long a worker without a job keeps its container open.
const CLOSE_AFTER: Duration = Duration::from_millis(20);

/// The single writer cannot keep up with more workers.
const MAX_WORKERS: usize = 8;

/// The part of a job that its worker and the writer share.
pub(super) struct JobHandle {
    pub id: u64,
    pub transcript: Transcript,
    cancelled: AtomicBool,
}

impl JobHandle {
    pub fn new(id: u64, transcript: Transcript) -> Arc<Self> {
        Arc::new(Self { id, transcript, cancelled: AtomicBool::new(false) })
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

enum Work {
    Begin(Box<Plan>),
    Continue(Box<StartedJob>),
}

type Job = (Arc<JobHandle>, Work);

/// The worker threads exit when the pool is dropped.
pub(super) struct Pool {
    live: Sender<Job>,
    backlog: Sender<Job>,
    outcomes: Receiver<(u64, Outcome)>,
    /// Cloned for each new thread.
    worker: Worker,
    threads: Vec<Thread>,
    max_threads: Option<usize>,
}

struct Thread {
    monitor: Monitor,
    /// Tells the thread to exit after its current job.
    is_replaced: Arc<AtomicBool>,
    is_spare: bool,
}

#[derive(Clone)]
struct Worker {
    archive: PathBuf,
    live: Receiver<Job>,
    backlog: Receiver<Job>,
    /// Jobs with more to read. A job returns here after each slice, so that live jobs can run in between.
    started: (Sender<Job>, Receiver<Job>),
    outcomes: Sender<(u64, Outcome)>,
    /// This worker uses the last core, which the writer also needs.
    is_spare: bool,
}

impl Pool {
    pub fn new(archive: &Path) -> Self {
        let (live, backlog, outcomes) = (unbounded(), unbounded(), bounded(SLICES_AHEAD));
        let worker = Worker {
            archive: archive.to_owned(),
            live: live.1,
            backlog: backlog.1,
            started: unbounded(),
            outcomes: outcomes.0,
            is_spare: false,
        };
        Self { live: live.0, backlog: backlog.0, outcomes: outcomes.1, worker, threads: Vec::new(), max_threads: None }
    }

    /// `jobs` is the number of active jobs, including this one. Threads are started on demand.
    pub fn submit(&mut self, handle: Arc<JobHandle>, plan: Plan, is_live: bool, jobs: usize) {
        let cores = || std::thread::available_parallelism().map_or(2, usize::from).clamp(2, MAX_WORKERS);
        if self.threads.len() < jobs.min(*self.max_threads.get_or_insert_with(cores)) {
            self.threads.push(self.worker.start(Some(self.threads.len() + 1) == self.max_threads));
        }
        // Sending cannot fail, since the pool holds a receiver of each channel.
        let _ = if is_live { &self.live } else { &self.backlog }.send((handle, Work::Begin(Box::new(plan))));
    }

    /// Starts a new thread for each one that is stuck in a file system call, and marks that root as stalled.
    pub fn replace_stalled_threads(&mut self) {
        for thread in &mut self.threads {
            if thread.monitor.check(Instant::now()) == Verdict::Stalled {
                thread.is_replaced.store(true, Ordering::Relaxed);
                *thread = self.worker.start(thread.is_spare);
            }
        }
    }

    /// Drops the outcomes of cancelled jobs. Call it only when no job is active.
    pub fn discard_outcomes(&self) {
        self.outcomes.try_iter().for_each(drop);
    }

    pub fn next_outcome(&self, wait: Duration) -> Option<(u64, Outcome)> {
        self.outcomes.recv_timeout(wait).ok()
    }
}

impl Worker {
    fn start(&self, is_spare: bool) -> Thread {
        let thread = Thread { monitor: Monitor::new(), is_replaced: Arc::default(), is_spare };
        let worker = Self { is_spare, ..self.clone() };
        let (activity, is_replaced) = (thread.monitor.activity(), Arc::clone(&thread.is_replaced));
        std::thread::spawn(move || worker.run(&activity, &is_replaced));
        thread
    }

    fn run(self, activity: &Activity, is_replaced: &AtomicBool) {
        let (mut packer, mut containers) = (Packer::default(), ContainerReader::default());
        while !is_replaced.load(Ordering::Relaxed)
            && let Some((handle, work)) = self.next_job(&mut containers)
        {
            if let Some(root) = handle.transcript.root() {
                activity.attach(root);
            }
            if handle.cancelled.load(Ordering::Relaxed) {
                // Closing the job's file may block too.
                stall::access(|| drop(work));
                continue;
            }
            let step = AssertUnwindSafe(|| match work {
                Work::Begin(plan) => job::begin(&handle.transcript, *plan, &self.archive, &mut packer, &mut containers),
                Work::Continue(started) => job::continue_job(started, &mut packer),
            });
            let panicked = |_| {
                (
                    Outcome::Failed {
                        reason: "reading it panicked, which is a bug in wakelog".to_owned(),
                        stamp: None,
                    },
                    None,
                )
            };
            let (outcome, rest) = catch_unwind(step).unwrap_or_else(panicked);
            // The outcome is sent before the job is queued again, so that a file's slices reach the
            // writer in order.
            if self.outcomes.send((handle.id, outcome)).is_err() {
                return;
            }
            if let Some(started) = rest {
                let _ = self.started.0.send((handle, Work::Continue(started)));
            }
        }
    }

    fn next_job(&self, containers: &mut ContainerReader) -> Option<Job> {
        while self.is_spare && self.outcomes.len() >= SPARE_PAUSE_SLICES && !self.backlog.is_empty() {
            match self.live.recv_timeout(SPARE_POLL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => {}
                job => return job.ok(),
            }
        }
        if containers.is_open() {
            select_biased! {
                recv(self.live) -> job => return job.ok(),
                recv(self.started.1) -> job => return job.ok(),
                recv(self.backlog) -> job => return job.ok(),
                default(CLOSE_AFTER) => containers.close(),
            }
        }
        select_biased! {
            recv(self.live) -> job => job.ok(),
            recv(self.started.1) -> job => job.ok(),
            recv(self.backlog) -> job => job.ok(),
        }
    }
}
