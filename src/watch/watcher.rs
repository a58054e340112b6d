//! The public [`Watcher`] handle and its builder.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle, ThreadId};
use std::time::Duration;

use super::engine::{Engine, Options};
use super::timing::Now;
use super::tree::OnAccess;
use super::worker::{Message, OnCoverage, Worker};
use super::{Coverage, Error, Exclusions, Root, platform};

// A wait of zero would spin, and an endless one would overflow the clock.
const SHORTEST_WAIT: Duration = Duration::from_millis(1);
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

/// Sets up a [`Watcher`].
#[must_use]
pub struct Builder {
    options: Options,
    on_coverage: OnCoverage,
    on_access: OnAccess,
}

impl Builder {
    /// How long a file must go unchanged before it is reported: 200 ms by default, 1 ms at least.
    ///
    /// A file that changes continuously is reported each second, or every two windows if that is longer.
    pub fn debounce(mut self, window: Duration) -> Self {
        self.options.debounce = window.clamp(SHORTEST_WAIT, LONGEST_WAIT);
        self
    }

    /// Lets a file that has been quiet for a quarter of the window join a batch that is already due.
    /// This suits a caller whose cost is mostly per batch, not per file.
    pub(crate) fn share_batches(mut self) -> Self {
        self.options.shares_batches = true;
        self
    }

    /// Lets a poll of a slow mount check what is recent, and the rest only in rotation.
    pub(crate) fn sample_slow_mounts(mut self) -> Self {
        self.options.samples_slow_mounts = true;
        self
    }

    /// What to leave out of every root, in place of [`Exclusions::default`].
    pub fn exclusions(mut self, exclusions: Exclusions) -> Self {
        self.options.exclusions = exclusions;
        self
    }

    /// The most watches to hold over all roots; what is left over is polled.
    ///
    /// The default is half of the inotify limit on Linux, and a sixteenth of the descriptor limit on macOS.
    pub fn max_watches(mut self, budget: usize) -> Self {
        self.options.max_watches = budget;
        self
    }

    /// Whether to poll everything and ask the kernel for no events.
    pub fn poll_only(mut self, poll_only: bool) -> Self {
        self.options.poll_only = poll_only;
        self
    }

    /// How often to poll unwatched folders and missing roots: 5 s by default, 1 ms at least.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.options.poll_interval = interval.clamp(SHORTEST_WAIT, LONGEST_WAIT);
        self
    }

    /// Calls `callback` on the watcher's thread whenever the coverage changes.
    pub fn on_coverage(mut self, callback: impl FnMut(&Coverage) + Send + 'static) -> Self {
        self.on_coverage = Box::new(callback);
        self
    }

    /// Calls `callback` on the watcher's thread with a root before the disk is read for it, and with `None`
    /// when the reading ends. This shows the caller which root a mount that hangs belongs to.
    pub(crate) fn on_access(mut self, callback: impl Fn(Option<&Path>) + Send + Sync + 'static) -> Self {
        self.on_access = Arc::new(callback);
        self
    }

    /// Starts a watcher with no roots.
    ///
    /// `on_change` is given the files that were created, changed or removed. A batch is never empty.
    /// It holds each path once, as an absolute path that starts with [`Root::path`].
    ///
    /// The callback runs on the watcher's thread. While it runs, changes gather for the next batch
    /// and [`Watcher::watch`] and [`Watcher::stop`] wait. If it panics, only that batch is lost.
    ///
    /// # Errors
    /// [`Error::Thread`] if the thread cannot be started.
    pub fn start(self, on_change: impl FnMut(Vec<PathBuf>) + Send + 'static) -> Result<Watcher, Error> {
        let Self { options, on_coverage, on_access } = self;
        let (messages, inbox) = mpsc::channel();
        let coverage = Arc::new(Mutex::new(Coverage { budget: options.max_watches, ..Coverage::default() }));
        let worker = Worker {
            on_change: Box::new(on_change),
            on_coverage,
            coverage: Arc::clone(&coverage),
            logged_causes: HashSet::new(),
        };
        let wakes = messages.clone();
        let wake = Arc::new(move |quiet| drop(wakes.send(Message::Wake(quiet))));
        let thread = thread::Builder::new()
            .name("watcher".to_owned())
            .spawn(move || worker.run(Engine::new(options, wake, Now::read()).on_access(on_access), &inbox))
            .map_err(Error::Thread)?;
        Ok(Watcher { messages, coverage, thread_id: thread.thread().id(), thread: Mutex::new(Some(thread)) })
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("options", &self.options).finish_non_exhaustive()
    }
}

/// Reports the files that change under its roots until it is stopped or dropped.
///
/// The [module's documentation](super) has an example.
#[derive(Debug)]
pub struct Watcher {
    messages: Sender<Message>,
    coverage: Arc<Mutex<Coverage>>,
    thread_id: ThreadId,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Watcher {
    /// A builder with the default settings.
    pub fn builder() -> Builder {
        let options = Options {
            debounce: Duration::from_millis(200),
            strategy: platform::Strategy::NATIVE,
            shares_batches: false,
            exclusions: Exclusions::default(),
            max_watches: platform::default_budget(),
            poll_only: false,
            samples_slow_mounts: false,
            poll_interval: Duration::from_secs(5),
        };
        Builder { options, on_coverage: Box::new(|_| {}), on_access: Arc::new(|_| {}) }
    }

    /// Adds a root, and returns once it is watched and listed. From a callback it returns at once.
    ///
    /// Existing files are not reported. Read them after this call, so that no change is
    /// missed. A missing root is picked up when it appears, and its files are then reported.
    ///
    /// # Errors
    /// [`Error::RelativeRoot`] if the path could not be made absolute, or [`Error::Stopped`].
    pub fn watch(&self, root: Root) -> Result<(), Error> {
        if root.path().is_relative() {
            return Err(Error::RelativeRoot(root.path().to_owned()));
        }
        let (done, listed) = mpsc::channel();
        self.messages.send(Message::Watch(root, done)).map_err(|_| Error::Stopped)?;
        if self.is_in_callback() { Ok(()) } else { listed.recv().map_err(|_| Error::Stopped) }
    }

    /// The current coverage, or the last one if the watcher has stopped.
    pub fn coverage(&self) -> Coverage {
        self.coverage.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Delivers pending changes without waiting for the debounce window, and stops. It may be called again.
    ///
    /// No callback runs after this returns, unless a callback was the caller.
    pub fn stop(&self) {
        let _ = self.messages.send(Message::Stop);
        if self.is_in_callback() {
            return;
        }
        // The lock is held during the join, so that a second caller also waits.
        let mut thread = self.thread.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(thread) = thread.take() {
            let _ = thread.join();
        }
    }

    fn is_in_callback(&self) -> bool {
        thread::current().id() == self.thread_id
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.stop();
    }
}
