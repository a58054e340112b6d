//! The kernel's watches, shared between roots and kept within the budget, and their events.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Instant;

use notify::{ErrorKind, EventKindMask, PathOp, RecommendedWatcher, RecursiveMode};
use notify_debouncer_full::file_id::FileId;
use notify_debouncer_full::{Config, DebounceEventResult, Debouncer, FileIdCache, WatchRoot, new_debouncer_opt};
use tracing::debug;

use super::PollCause;
use super::platform::WATCHES_RECURSE;
use super::timing::Pending;

/// The debouncer scans all its paths for each one that it unwatches, and never forgets one that the
/// kernel dropped first. After this many, a new debouncer is cheaper.
const MAX_RELEASES: usize = 500;

/// Asks for a turn of the engine, with the paths that have gone quiet, if any. It must not block.
pub type Wake = Arc<dyn Fn(Vec<PathBuf>) + Send + Sync>;

pub struct Kernel {
    /// Made when the first watch is wanted, and tried again for as long as that fails.
    debouncer: Option<Debouncer<RecommendedWatcher, Tap>>,
    tap: Tap,
    budget: usize,
    /// How many holders each watched path has.
    held: HashMap<Arc<Path>, u32>,
    /// Spares asking the kernel for each of thousands of folders once it has said no.
    exhausted: Option<PollCause>,
    releases: usize,
}

impl Kernel {
    /// Must be called on the thread that will use it.
    pub fn new(pending: Pending, budget: usize, wake: Wake) -> Self {
        let tap = Tap { pending: Arc::new(Mutex::new(pending)), wake, owner: thread::current().id() };
        Self { debouncer: None, tap, budget, held: HashMap::new(), exhausted: None, releases: 0 }
    }

    pub fn watches(&self) -> usize {
        self.held.len()
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    /// Events wait while this is held.
    pub fn pending(&self) -> MutexGuard<'_, Pending> {
        self.tap.pending()
    }

    pub fn acquire(&mut self, path: &Arc<Path>) -> Result<(), PollCause> {
        if !self.held.contains_key(path) {
            if self.held.len() >= self.budget {
                return Err(PollCause::BudgetSpent);
            }
            self.exhausted.map_or(Ok(()), Err)?;
        }
        self.renew(path)?;
        *self.held.entry(Arc::clone(path)).or_default() += 1;
        Ok(())
    }

    /// Points the watch at whatever the path now leads to. Harmless if that has not changed.
    pub fn renew(&mut self, path: &Path) -> Result<(), PollCause> {
        let mode = if WATCHES_RECURSE { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
        let Err(error) = self.debouncer()?.watch(path, mode) else { return Ok(()) };
        debug!(?path, %error, "cannot watch");
        Err(match error.kind {
            ErrorKind::MaxFilesWatch => *self.exhausted.insert(PollCause::KernelLimit),
            _ => PollCause::Refused,
        })
    }

    pub fn release(&mut self, path: &Path) {
        let Some(holders) = self.held.get_mut(path) else { return };
        *holders -= 1;
        if *holders > 0 {
            return;
        }
        self.held.remove(path);
        self.exhausted = None;
        self.releases += 1;
        if let Some(debouncer) = self.debouncer.as_mut().filter(|_| self.releases <= MAX_RELEASES) {
            // This fails when the folder was removed or renamed, which has ended the watch already.
            let _ = debouncer.unwatch(path);
        }
    }

    /// Other programs may have given back what the kernel lacked.
    pub fn allow_retry(&mut self) {
        self.exhausted = None;
    }

    /// If this returns true, every watch has ended and must be renewed.
    pub fn restart_if_worn(&mut self) -> bool {
        let worn = self.releases > MAX_RELEASES;
        if worn {
            (self.debouncer, self.releases) = (None, 0);
        }
        worn
    }

    /// Returns once the events that the kernel has queued are pending.
    pub fn drain(&mut self) {
        // An empty update reads the queue, but hands the events on only after its reply.
        for _ in 0..2 {
            if let Some(debouncer) = &mut self.debouncer {
                let _ = debouncer.update_paths(Vec::<PathOp>::new());
            }
        }
    }

    fn debouncer(&mut self) -> Result<&mut Debouncer<RecommendedWatcher, Tap>, PollCause> {
        let debouncer = match self.debouncer.take() {
            Some(debouncer) => debouncer,
            None => self.connect().map_err(|error| {
                debug!(%error, "no file events");
                *self.exhausted.insert(PollCause::EventsUnavailable)
            })?,
        };
        Ok(self.debouncer.insert(debouncer))
    }

    fn connect(&self) -> notify::Result<Debouncer<RecommendedWatcher, Tap>> {
        // Without opens and closes in the mask, reading a file raises no event.
        let events = notify::Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
        // Ticks start at the first event and each is a wake-up. The sixth falls 5% after the window,
        // late enough to take in a write that came in several pieces.
        let window = self.pending().window();
        let tick = window * 7 / 40;
        let config = Config::default().with_timeout(window).with_tick_rate(tick).with_notify_config(events);
        let tap = self.tap.clone();
        let on_quiet = move |result: DebounceEventResult| match result {
            Ok(events) => tap.hear_quiet(events.into_iter().flat_map(|quiet| quiet.event.paths)),
            Err(errors) => {
                debug!(?errors, "events may have been lost");
                tap.hear_overflow();
            }
        };
        new_debouncer_opt(config, on_quiet, self.tap.clone())
    }
}

/// Hears each event as it arrives, by standing in for the debouncer's cache of file ids.
#[derive(Clone)]
struct Tap {
    pending: Arc<Mutex<Pending>>,
    wake: Wake,
    /// The cache is also told of each path that is watched or unwatched, on this thread.
    owner: ThreadId,
}

impl Tap {
    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn hear(&self, path: &Path) {
        if thread::current().id() != self.owner && self.pending().hear(path, Instant::now()) {
            (self.wake)(Vec::new());
        }
    }

    /// A path that has joined an earlier batch is worth no wake-up.
    fn hear_quiet(&self, paths: impl Iterator<Item = PathBuf>) {
        let quiet: Vec<_> = paths.filter(|path| self.pending().holds(path)).collect();
        if !quiet.is_empty() {
            (self.wake)(quiet);
        }
    }

    fn hear_overflow(&self) {
        if self.pending().hear_overflow(Instant::now()) {
            (self.wake)(Vec::new());
        }
    }
}

impl FileIdCache for Tap {
    fn cached_file_id(&self, _: &Path) -> Option<impl AsRef<FileId>> {
        None::<&FileId>
    }

    fn add_path(&mut self, path: &Path, _: RecursiveMode) {
        self.hear(path);
    }

    fn add_single_path(&mut self, path: &Path) {
        self.hear(path);
    }

    fn remove_path(&mut self, path: &Path) {
        self.hear(path);
    }

    fn rescan(&mut self, _: &[WatchRoot]) {
        self.hear_overflow();
    }
}
