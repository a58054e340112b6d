//! Decides whether each folder of a tree is watched or polled. Below a polled folder everything is polled.

use std::path::Path;
use std::sync::Arc;

use tracing::debug;

use super::{Context, Tree};
use crate::watch::budget::Candidate;
use crate::watch::platform::{Strategy, is_network_mount};
use crate::watch::{EntryKind, PollCause, Polled};

/// A root with more wanted folders than this gets one watch even if it also has unwanted ones.
const MAX_SPLIT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Watched,
    /// A recursive watch on a parent folder covers it.
    Inherited,
    /// A root whose watch would cover unwanted trees too. Its own files are polled, and each wanted folder is watched.
    Split,
    Polled(PollCause),
}

impl Mode {
    pub fn cause(self) -> Option<PollCause> {
        match self {
            Self::Polled(cause) => Some(cause),
            Self::Watched | Self::Inherited | Self::Split => None,
        }
    }

    pub fn is_slow(self) -> bool {
        self.cause().is_some_and(PollCause::is_slow_mount)
    }
}

/// A folder or a linked file that must be watched or polled.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub path: &'a Arc<Path>,
    pub device: u64,
    pub is_link: bool,
}

impl Tree {
    /// Watches the target if possible, and returns its new mode. `held` is the current mode, which this replaces.
    pub(super) fn choose_mode(
        &mut self,
        target: Target,
        held: Option<Mode>,
        renew: bool,
        context: &mut Context,
    ) -> Mode {
        let was_watched = held == Some(Mode::Watched);
        let parent = self.parent(target.path);
        let is_whole_tree = context.kernel.strategy == Strategy::WholeTree;
        let watched_if = |granted: Result<(), PollCause>| granted.map_or_else(Mode::Polled, |()| Mode::Watched);
        let mode = if context.poll_only {
            Mode::Polled(PollCause::Requested)
        } else if self.root.is_checkout() {
            Mode::Polled(PollCause::Checkout)
        } else if let Some(cause) = parent.and_then(|parent| parent.mode.cause()) {
            Mode::Polled(cause)
        } else if is_whole_tree && parent.is_none() && (held == Some(Mode::Split) || self.should_split(context)) {
            Mode::Split
        } else if was_watched && !renew {
            Mode::Watched
        } else if parent.is_none_or(|parent| parent.id.device != target.device) && is_network_mount(target.path) {
            Mode::Polled(PollCause::NetworkMount)
        } else if is_whole_tree && parent.is_some_and(|parent| parent.mode != Mode::Split) && !target.is_link {
            Mode::Inherited
        } else if was_watched {
            watched_if(context.kernel.renew(target.path))
        } else if self.watches >= self.root.max_watches() {
            Mode::Polled(PollCause::RootBudgetSpent)
        } else {
            watched_if(context.kernel.acquire(target.path))
        };
        if held != Some(mode) {
            debug!(path = ?target.path, cover = ?mode, "covered");
            if let Some(held) = held {
                self.release_mode(target.path, held, context);
            }
            self.watches += usize::from(mode == Mode::Watched);
            context.coverage_changed = true;
        }
        mode
    }

    /// Whether an event for this entry of the root shows that the root's watch covers an unwanted tree.
    pub(super) fn needs_split(&self, entry: &Path, context: &Context) -> bool {
        context.kernel.strategy == Strategy::WholeTree
            && self.parent(entry).is_some_and(|root| root.mode == Mode::Watched && root.folders() <= MAX_SPLIT)
            && !self.scope(context).wants(entry, EntryKind::Folder)
            && entry.is_dir()
    }

    fn should_split(&self, context: &Context) -> bool {
        let (scope, root) = (self.scope(context), self.root.path());
        let entries = root.read_dir().into_iter().flatten().map_while(Result::ok);
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let (wanted, unwanted): (Vec<_>, Vec<_>) = folders.partition(|it| scope.wants(&it.path(), EntryKind::Folder));
        !unwanted.is_empty() && wanted.len() <= MAX_SPLIT && !is_network_mount(root)
    }

    pub(super) fn release_mode(&mut self, path: &Path, held: Mode, context: &mut Context) {
        if held == Mode::Watched {
            self.watches -= 1;
            context.kernel.release(path);
        }
        context.coverage_changed = true;
    }

    /// Frees a folder's watch for one that was used more recently.
    pub fn release_watch(&mut self, path: &Path, context: &mut Context) {
        if let Some(folder) = self.folders.get_mut(path) {
            let held = std::mem::replace(&mut folder.mode, Mode::Polled(PollCause::BudgetSpent));
            self.release_mode(path, held, context);
        }
    }

    /// The folders that compete for watches, marked as belonging to tree number `tree`.
    pub fn candidates(&self, tree: usize) -> impl Iterator<Item = Candidate<'_>> {
        self.folders.iter().filter_map(move |(path, folder)| {
            let watched = folder.mode == Mode::Watched;
            (watched || folder.mode.cause().is_some_and(is_shortage)).then_some(Candidate {
                tree,
                path,
                last_used: folder.last_used,
                watched,
            })
        })
    }

    pub fn is_short_of_watches(&self) -> bool {
        self.folders.values().any(|folder| folder.mode.cause().is_some_and(is_shortage))
    }

    /// The top of each polled subtree.
    pub fn polled(&self) -> impl Iterator<Item = Polled> {
        let folders = self.folders.iter().map(|(path, folder)| (path, Some(folder.mode)));
        folders.chain(self.links.iter().map(|(path, mode)| (path, *mode))).filter_map(|(path, mode)| {
            let cause = mode?.cause()?;
            let is_top = self.parent(path).is_none_or(|parent| parent.mode.cause().is_none());
            is_top.then(|| Polled { path: path.to_path_buf(), cause })
        })
    }

    /// Whether the file is in this tree and a write to it may raise no event.
    pub fn may_miss_writes_to(&self, file: &Path, strategy: Strategy) -> bool {
        let mode = self.links.get(file).copied().flatten().or_else(|| Some(self.parent(file)?.mode));
        mode.is_some_and(|mode| strategy == Strategy::WholeTree || mode.cause().is_some()) && self.holds_file(file)
    }
}

fn is_shortage(cause: PollCause) -> bool {
    matches!(cause, PollCause::BudgetSpent | PollCause::RootBudgetSpent | PollCause::KernelLimit)
}
