//! The watcher of the roots that respond.
//!
//! The watcher has one thread, which a mount that hangs blocks. The daemon then replaces it with a watcher
//! that leaves out that root.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::live::Config;
use crate::sync::AgentRoot;
use crate::sys::stall::{self, Monitor, Verdict};
use crate::watch::{Coverage, Watcher};

/// How often to check the watcher's thread. Each check wakes an idle daemon, so it is rare unless a root is on
/// a network mount or does not respond.
const LOCAL_CHECK_INTERVAL: Duration = Duration::from_secs(120);
const NETWORK_CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// A message from the watcher's thread.
pub(super) enum WatchEvent {
    Changed(Vec<PathBuf>),
    Coverage(Coverage),
}

pub(super) struct RootWatcher {
    watcher: Arc<Watcher>,
    pub events: Receiver<WatchEvent>,
    monitor: Monitor,
    roots: Vec<PathBuf>,
    /// The roots that are not watched because they did not respond.
    pub unresponsive: BTreeSet<PathBuf>,
    has_network_mount: bool,
}

impl RootWatcher {
    /// Returns once every root that responds is watched.
    pub fn start(config: &Config) -> anyhow::Result<Self> {
        loop {
            let mut watcher = Self::new(config)?;
            let mut roots = config.sources.roots.clone();
            roots.retain(|root| !watcher.unresponsive.contains(&root.path));
            if let Some(added) = watcher.call(move |watcher| add_roots(watcher, &roots)) {
                added?;
                watcher.coverage_changed(&watcher.coverage());
                return Ok(watcher);
            }
        }
    }

    fn new(config: &Config) -> anyhow::Result<Self> {
        let (changes, events) = crossbeam_channel::unbounded();
        let (coverage, monitor) = (changes.clone(), Monitor::new());
        let activity = monitor.activity();
        let mut builder = Watcher::builder()
            .exclusions(config.sources.exclusions.clone())
            .share_batches()
            .sample_slow_mounts()
            .poll_only(config.poll)
            .on_coverage(move |now| drop(coverage.send(WatchEvent::Coverage(now.clone()))))
            .on_access(move |root| {
                root.into_iter().for_each(|root| activity.attach(root));
                activity.set_waiting(root.is_some());
            });
        if let Some(debounce) = config.debounce {
            builder = builder.debounce(debounce);
        }
        if let Some(max_watches) = config.max_watches {
            builder = builder.max_watches(max_watches);
        }
        if let Some(interval) = config.interval {
            builder = builder.poll_interval(interval);
        }
        let watcher = Arc::new(builder.start(move |paths| drop(changes.send(WatchEvent::Changed(paths))))?);
        let roots = &config.sources.roots;
        let unresponsive = roots.iter().filter(|root| root.is_unresolved || stall::is_stalled(&root.path));
        Ok(Self {
            watcher,
            events,
            monitor,
            roots: roots.iter().map(|root| root.path.clone()).collect(),
            unresponsive: unresponsive.map(|root| root.path.clone()).collect(),
            has_network_mount: false,
        })
    }

    pub fn coverage(&self) -> Coverage {
        self.watcher.coverage()
    }

    pub fn coverage_changed(&mut self, coverage: &Coverage) {
        self.has_network_mount = coverage.polled.iter().any(|polled| polled.cause.is_slow_mount());
    }

    /// Returns how long until the next check, or `None` if the watcher must be replaced because a root has
    /// stopped or begun to respond.
    pub fn check(&mut self, now: Instant) -> Option<Duration> {
        let interval = match self.monitor.check(now) {
            Verdict::Stalled => return None,
            Verdict::Waiting => stall::CHECK_INTERVAL,
            Verdict::Idle if self.has_network_mount || !self.unresponsive.is_empty() => NETWORK_CHECK_INTERVAL,
            Verdict::Idle => LOCAL_CHECK_INTERVAL,
        };
        self.roots.iter().all(|root| stall::is_stalled(root) == self.unresponsive.contains(root)).then_some(interval)
    }

    /// Delivers the pending changes to `events` and stops, unless the watcher's thread is stuck.
    pub fn stop(&mut self) {
        self.call(Watcher::stop);
    }

    /// Runs `work`, which waits for the watcher's thread, on a thread of its own. Returns `None` if the
    /// watcher's thread is stuck.
    fn call<T: Send + 'static>(&mut self, work: impl FnOnce(&Watcher) -> T + Send + 'static) -> Option<T> {
        let (watcher, (sender, result)) = (Arc::clone(&self.watcher), mpsc::channel());
        std::thread::spawn(move || drop(sender.send(work(&watcher))));
        self.monitor.wait(&result)
    }
}

impl Drop for RootWatcher {
    /// Dropping the last handle waits for the watcher's thread. If that is stuck, `stop` leaves a handle behind.
    fn drop(&mut self) {
        self.stop();
    }
}

fn add_roots(watcher: &Watcher, roots: &[AgentRoot]) -> Result<(), crate::watch::Error> {
    roots.iter().flat_map(AgentRoot::to_watch).try_for_each(|folder| watcher.watch(folder))
}
