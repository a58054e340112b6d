//! The watcher's logic. Each turn takes the time and the quiet paths, and returns the changed files.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::debug;

use super::kernel::{Kernel, Wake};
use super::platform::Strategy;
use super::timing::{ActiveFiles, Now, Pending, Round, Schedule};
use super::tree::{Context, Depth, OnAccess, Tree};
use super::{Coverage, Exclusions, Root, budget};

#[derive(Clone, Debug)]
pub struct Options {
    pub debounce: Duration,
    pub strategy: Strategy,
    pub shares_batches: bool,
    pub exclusions: Exclusions,
    pub max_watches: usize,
    pub poll_only: bool,
    pub samples_slow_mounts: bool,
    pub poll_interval: Duration,
}

pub struct Engine {
    trees: Vec<Tree>,
    context: Context,
    schedule: Schedule,
    active: ActiveFiles,
}

impl Engine {
    pub fn new(options: Options, wake: Wake, now: Now) -> Self {
        let quiet_to_join = if options.shares_batches { options.debounce / 4 } else { options.debounce };
        let context = Context {
            kernel: Kernel::new(
                Pending::new(options.debounce, quiet_to_join),
                options.strategy,
                options.max_watches,
                wake,
            ),
            exclusions: options.exclusions,
            poll_only: options.poll_only,
            samples_slow_mounts: options.samples_slow_mounts,
            now: now.unix_seconds(),
            changed: Some(Vec::new()),
            coverage_changed: false,
            on_access: Arc::new(|_| {}),
        };
        Self {
            trees: Vec::new(),
            context,
            schedule: Schedule::new(options.poll_interval, now),
            active: ActiveFiles::default(),
        }
    }

    pub fn on_access(mut self, callback: OnAccess) -> Self {
        self.context.on_access = callback;
        self
    }

    /// Watches and lists a root. Its existing files are not reported.
    pub fn add(&mut self, root: Root, now: Now) {
        self.context.now = now.unix_seconds();
        let mut tree = Tree::new(root, self.context.now);
        let changed = self.context.changed.take();
        tree.refresh_root(Depth::Renewal, &mut self.context);
        self.context.changed = changed;
        self.trees.push(tree);
        self.rebalance_watches();
        (self.context.on_access)(None);
    }

    /// When the next turn is due if no event comes first.
    pub fn deadline(&self) -> Instant {
        let deadlines = [self.context.kernel.pending().deadline(), self.active.deadline()];
        deadlines.into_iter().flatten().fold(self.schedule.deadline(), Instant::min)
    }

    /// Runs the checks that are due, and returns the files that changed.
    pub fn turn(&mut self, quiet: Vec<PathBuf>, now: Now) -> Vec<PathBuf> {
        self.context.now = now.unix_seconds();
        let due = self.context.kernel.pending().take_due(quiet, now.monotonic);
        self.handle_events(&due);
        let active = self.active.take_due(now.monotonic);
        self.check(&active);
        let overflowed = self.context.kernel.pending().take_overflow(now.monotonic);
        if let Some(round) = overflowed.then_some(Round::Renewal).or_else(|| self.schedule.take_due(now)) {
            self.run(round);
            self.rebalance_watches();
        }
        if self.context.kernel.restart_if_needed() {
            self.run(Round::Renewal);
        }

        let (batch, strategy) = (self.take_batch(), self.context.kernel.strategy);
        if !self.context.poll_only {
            for file in
                batch.iter().filter(|file| self.trees.iter().any(|tree| tree.may_miss_writes_to(file, strategy)))
            {
                self.active.touch(file, now.monotonic);
            }
        }
        batch
    }

    /// Runs the last turn, which returns every change without waiting for the debounce window.
    pub fn flush(&mut self) -> Vec<PathBuf> {
        self.context.kernel.drain();
        let (pending, overflowed) = self.context.kernel.pending().take_all();
        self.handle_events(&pending);
        self.check(&self.active.paths());
        self.run(if overflowed { Round::Renewal } else { Round::Poll });
        self.take_batch()
    }

    /// The coverage, if it may have changed since the last call.
    pub fn take_coverage(&mut self) -> Option<Coverage> {
        std::mem::take(&mut self.context.coverage_changed).then(|| {
            let mut polled: Vec<_> = self.trees.iter().flat_map(Tree::polled).collect();
            polled.sort_by(|a, b| a.path.cmp(&b.path));
            polled.dedup_by(|a, b| a.path == b.path);
            Coverage { watches: self.context.kernel.watches(), budget: self.context.kernel.budget(), polled }
        })
    }

    fn handle_events(&mut self, paths: &[PathBuf]) {
        for path in Vec::from_iter(paths.iter().flat_map(|path| self.context.kernel.spellings(path))) {
            for tree in &mut self.trees {
                tree.handle_event(&path, &mut self.context);
            }
        }
    }

    fn check(&mut self, files: &[PathBuf]) {
        for file in files {
            for tree in &mut self.trees {
                tree.refresh(file, Depth::Entry, &mut self.context);
            }
        }
    }

    fn run(&mut self, round: Round) {
        if round != Round::Poll {
            debug!(?round, "looking at everything");
        }
        self.context.kernel.allow_retry();
        for tree in &mut self.trees {
            match round {
                Round::Poll => tree.poll(&mut self.context),
                Round::Sweep => tree.sweep(&mut self.context),
                Round::Renewal => tree.refresh_root(Depth::Renewal, &mut self.context),
            }
        }
    }

    /// Moves watches from idle folders to polled folders that are in use.
    fn rebalance_watches(&mut self) {
        if self.context.kernel.strategy == Strategy::WholeTree || !self.trees.iter().any(Tree::is_short_of_watches) {
            return;
        }
        let candidates = self.trees.iter().enumerate().flat_map(|(index, tree)| tree.candidates(index)).collect();
        let moves = budget::rebalance(candidates, self.trees.iter().map(|tree| tree.root().max_watches()).collect());
        let [from, to] = [moves.from, moves.to].map(|candidates| {
            candidates.iter().map(|candidate| (candidate.tree, candidate.path.to_owned())).collect::<Vec<_>>()
        });
        for (tree, path) in &from {
            self.trees[*tree].release_watch(path, &mut self.context);
        }
        // Refreshing a folder takes a watch if one is free, and otherwise records why it is polled.
        for (tree, path) in to.iter().chain(from.iter().rev()) {
            self.trees[*tree].refresh(path, Depth::Folder, &mut self.context);
        }
    }

    fn take_batch(&mut self) -> Vec<PathBuf> {
        (self.context.on_access)(None);
        let mut batch = self.context.changed.replace(Vec::new()).unwrap_or_default();
        batch.sort_unstable();
        batch.dedup();
        batch
    }
}

// These tests rely on inotify, whose queue can be drained on demand.
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
