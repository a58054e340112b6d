//! Manages the kernel's watches and receives their events. Roots share the watches and one budget.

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
use super::platform::Strategy;
use super::timing::Pending;

/// How many watches to release before replacing the debouncer. It scans all its paths for each one
/// that it unwatches, and never forgets a path that the kernel dropped first.
const MAX_RELEASES: usize = 500;

/// Asks for a turn of the engine, with the paths that have gone quiet, if any. It must not block.
pub type Wake = Arc<dyn Fn(Vec<PathBuf>) + Send + Sync>;

pub struct Kernel {
    /// Created for the first watch. If that fails, a later watch tries again.
    debouncer: Option<Debouncer<RecommendedWatcher, EventRecorder>>,
    recorder: EventRecorder,
    pub strategy: Strategy,
    budget: usize,
    /// How many holders each watched path has.
    held: HashMap<Arc<Path>, u32>,
    /// Where each held path leads, if a watch covers a whole tree. Two paths to one folder then share a watch.
    real_paths: HashMap<PathBuf, PathBuf>,
    /// Why the kernel has run out. While this is set, new watches fail without a system call.
    exhausted: Option<PollCause>,
    releases: usize,
}

impl Kernel {
    /// Must be called on the thread that will use it.
    pub fn new(pending: Pending, strategy: Strategy, budget: usize, wake: Wake) -> Self {
        let recorder = EventRecorder { pending: Arc::new(Mutex::new(pending)), wake, owner: thread::current().id() };
        let (held, real_paths) = Default::default();
        Self { debouncer: None, recorder, strategy, budget, held, real_paths, exhausted: None, releases: 0 }
    }

    pub fn watches(&self) -> usize {
        self.held.len()
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    /// Locks the pending paths. Event delivery blocks while the guard is held.
    pub fn pending(&self) -> MutexGuard<'_, Pending> {
        self.recorder.pending()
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
        let watched = match self.strategy {
            Strategy::EachFolder => self.debouncer()?.watch(path, RecursiveMode::NonRecursive),
            Strategy::WholeTree => {
                let real = path.canonicalize().map_err(|_| PollCause::Refused)?;
                if self.real_paths.get(path).is_some_and(|before| *before != real) {
                    self.unwatch(path);
                }
                let watched = self.debouncer()?.watch(&real, RecursiveMode::Recursive);
                watched.map(|()| drop(self.real_paths.insert(path.to_owned(), real)))
            }
        };
        let Err(error) = watched else { return Ok(()) };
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
        self.unwatch(path);
    }

    fn unwatch(&mut self, path: &Path) {
        let real = self.real_paths.remove(path);
        let watched = real.as_deref().unwrap_or(path);
        if self.real_paths.values().any(|other| other == watched) {
            return;
        }
        self.releases += 1;
        if let Some(debouncer) = self.debouncer.as_mut().filter(|_| self.releases <= MAX_RELEASES) {
            // This fails when the folder was removed or renamed, which has ended the watch already.
            let _ = debouncer.unwatch(watched);
        }
    }

    /// An event's path, and the same file below each other path by which it is watched.
    pub fn spellings(&self, event: &Path) -> Vec<PathBuf> {
        let others = self.real_paths.iter().filter(|(held, real)| held != real);
        let others =
            others.filter_map(|(held, real)| Some(held.iter().chain(event.strip_prefix(real).ok()?).collect()));
        others.chain([event.to_owned()]).collect()
    }

    /// Lets new watches be tried again, since other programs may have released theirs.
    pub fn allow_retry(&mut self) {
        self.exhausted = None;
    }

    /// Drops the debouncer after too many releases. If this returns true, every watch must be renewed.
    pub fn restart_if_needed(&mut self) -> bool {
        let is_due = self.releases > MAX_RELEASES;
        if is_due {
            (self.debouncer, self.releases) = (None, 0);
        }
        is_due
    }

    /// Returns once the events that the kernel has queued are pending.
    pub fn drain(&mut self) {
        // An empty update reads the queue, but delivers the events only after it replies. A second one waits for that.
        for _ in 0..2 {
            if let Some(debouncer) = &mut self.debouncer {
                let _ = debouncer.update_paths(Vec::<PathOp>::new());
            }
        }
    }

    fn debouncer(&mut self) -> Result<&mut Debouncer<RecommendedWatcher, EventRecorder>, PollCause> {
        let debouncer = match self.debouncer.take() {
            Some(debouncer) => debouncer,
            None => self.start_debouncer().map_err(|error| {
                debug!(%error, "no file events");
                *self.exhausted.insert(PollCause::EventsUnavailable)
            })?,
        };
        Ok(self.debouncer.insert(debouncer))
    }

    fn start_debouncer(&self) -> notify::Result<Debouncer<RecommendedWatcher, EventRecorder>> {
        // Without opens and closes in the mask, reading a file raises no event.
        let events = notify::Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
        // Ticks start at the first event, and each wakes a thread. The sixth comes 5% after the window ends,
        // which is late enough to include a write that came in several pieces.
        let window = self.pending().window();
        let tick = window * 7 / 40;
        let config = Config::default().with_timeout(window).with_tick_rate(tick).with_notify_config(events);
        let recorder = self.recorder.clone();
        let on_quiet = move |result: DebounceEventResult| match result {
            Ok(events) => recorder.record_quiet(events.into_iter().flat_map(|quiet| quiet.event.paths)),
            Err(errors) => {
                debug!(?errors, "events may have been lost");
                recorder.record_overflow();
            }
        };
        new_debouncer_opt(config, on_quiet, self.recorder.clone())
    }
}

/// Records each event as it arrives. It implements the debouncer's file id cache, which sees every event.
#[derive(Clone)]
struct EventRecorder {
    pending: Arc<Mutex<Pending>>,
    wake: Wake,
    /// The watcher's thread. Calls on it come from watching or unwatching a path, and are not events.
    owner: ThreadId,
}

impl EventRecorder {
    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record(&self, path: &Path) {
        if thread::current().id() != self.owner && self.pending().record(path, Instant::now()) {
            (self.wake)(Vec::new());
        }
    }

    /// Wakes the engine for the quiet paths, except those that already went out in an earlier batch.
    fn record_quiet(&self, paths: impl Iterator<Item = PathBuf>) {
        let quiet: Vec<_> = paths.filter(|path| self.pending().holds(path)).collect();
        if !quiet.is_empty() {
            (self.wake)(quiet);
        }
    }

    fn record_overflow(&self) {
        if self.pending().record_overflow(Instant::now()) {
            (self.wake)(Vec::new());
        }
    }
}

impl FileIdCache for EventRecorder {
    fn cached_file_id(&self, _: &Path) -> Option<impl AsRef<FileId>> {
        None::<&FileId>
    }

    fn add_path(&mut self, path: &Path, _: RecursiveMode) {
        self.record(path);
    }

    fn add_single_path(&mut self, path: &Path) {
        self.record(path);
    }

    fn remove_path(&mut self, path: &Path) {
        self.record(path);
    }

    fn rescan(&mut self, _: &[WatchRoot]) {
        self.record_overflow();
    }
}
