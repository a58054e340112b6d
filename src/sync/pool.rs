//! The threads that read, parse and compress ahead of the writer.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, select_biased, unbounded};

use super::job::{self, Begun};
use super::outcome::Outcome;
use super::plan::Plan;
use super::roots::Transcript;
use crate::store::Packer;

/// Slices that may wait for the writer. With the size of a slice, this bounds memory.
const SLICES_AHEAD: usize = 24;

/// With this many waiting, the writer is the limit, and is better served by a core than by more slices.
const PLENTY_OF_SLICES: usize = SLICES_AHEAD / 3;
const STANDING_BY: Duration = Duration::from_millis(10);

/// One writer cannot keep up with more.
const MOST_WORKERS: usize = 8;

/// What a job's worker and the writer share.
pub(super) struct Ticket {
    pub id: u64,
    pub transcript: Transcript,
    cancelled: AtomicBool,
}

impl Ticket {
    pub fn new(id: u64, transcript: Transcript) -> Arc<Self> {
        Arc::new(Self { id, transcript, cancelled: AtomicBool::new(false) })
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

enum Work {
    Begin(Box<Plan>),
    GoOn(Box<Begun>),
}

type Job = (Arc<Ticket>, Work);

/// Its threads end once it is dropped.
pub(super) struct Pool {
    live: Sender<Job>,
    backlog: Sender<Job>,
    outcomes: Receiver<(u64, Outcome)>,
    /// A copy of this runs on each thread.
    worker: Worker,
    threads: usize,
    most_threads: Option<usize>,
}

#[derive(Clone)]
struct Worker {
    archive: PathBuf,
    live: Receiver<Job>,
    backlog: Receiver<Job>,
    /// Jobs that have had a turn. A long file goes back here after each slice, so live ones get in.
    begun: (Sender<Job>, Receiver<Job>),
    outcomes: Sender<(u64, Outcome)>,
    /// It takes the last core, which the writer needs too.
    is_spare: bool,
}

impl Pool {
    pub fn new(archive: &Path) -> Self {
        let (live, backlog, outcomes) = (unbounded(), unbounded(), bounded(SLICES_AHEAD));
        let worker = Worker {
            archive: archive.to_owned(),
            live: live.1,
            backlog: backlog.1,
            begun: unbounded(),
            outcomes: outcomes.0,
            is_spare: false,
        };
        Self { live: live.0, backlog: backlog.0, outcomes: outcomes.1, worker, threads: 0, most_threads: None }
    }

    /// `jobs` counts those in hand, this one included. Threads start only as they are needed.
    pub fn submit(&mut self, ticket: Arc<Ticket>, plan: Plan, is_live: bool, jobs: usize) {
        let cores = || std::thread::available_parallelism().map_or(2, usize::from).clamp(2, MOST_WORKERS);
        if self.threads < jobs && self.threads < *self.most_threads.get_or_insert_with(cores) {
            self.threads += 1;
            let worker = Worker { is_spare: Some(self.threads) == self.most_threads, ..self.worker.clone() };
            std::thread::spawn(move || worker.run());
        }
        // This cannot fail, since the pool holds a receiver of each.
        let _ = if is_live { &self.live } else { &self.backlog }.send((ticket, Work::Begin(Box::new(plan))));
    }

    /// For when no job is in hand: what is left was read ahead for jobs that have been given up.
    pub fn discard_outcomes(&self) {
        self.outcomes.try_iter().for_each(drop);
    }

    pub fn next_outcome(&self, wait: Duration) -> Option<(u64, Outcome)> {
        self.outcomes.recv_timeout(wait).ok()
    }
}

impl Worker {
    fn run(self) {
        let mut packer = Packer::default();
        while let Some((ticket, work)) = self.next_job() {
            if ticket.cancelled.load(Ordering::Relaxed) {
                continue;
            }
            let turn = AssertUnwindSafe(|| match work {
                Work::Begin(plan) => job::begin(&ticket.transcript, *plan, &self.archive, &mut packer),
                Work::GoOn(begun) => job::go_on(begun, &mut packer),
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
            let (outcome, rest) = catch_unwind(turn).unwrap_or_else(panicked);
            // The outcome goes first, so that a file's slices reach the writer in order.
            if self.outcomes.send((ticket.id, outcome)).is_err() {
                return;
            }
            if let Some(begun) = rest {
                let _ = self.begun.0.send((ticket, Work::GoOn(begun)));
            }
        }
    }

    fn next_job(&self) -> Option<Job> {
        while self.is_spare && self.outcomes.len() >= PLENTY_OF_SLICES && !self.backlog.is_empty() {
            match self.live.recv_timeout(STANDING_BY) {
                Err(RecvTimeoutError::Timeout) => {}
                job => return job.ok(),
            }
        }
        select_biased! {
            recv(self.live) -> job => job.ok(),
            recv(self.begun.1) -> job => job.ok(),
            recv(self.backlog) -> job => job.ok(),
        }
    }
}
