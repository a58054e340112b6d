//! Whether each folder of a tree is watched or polled. Below a polled folder everything is polled.

use std::path::Path;
use std::sync::Arc;

use tracing::debug;

use super::{Context, Tree};
use crate::watch::budget::Claim;
use crate::watch::platform::{OPEN_FILES_ARE_SILENT, WATCHES_RECURSE, is_network_mount};
use crate::watch::{PollCause, Polled};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cover {
    Watched,
    /// A recursive watch on a folder above reports for it.
    Inherited,
    Polled(PollCause),
}

impl Cover {
    pub fn cause(self) -> Option<PollCause> {
        match self {
            Self::Polled(cause) => Some(cause),
            Self::Watched | Self::Inherited => None,
        }
    }
}

/// A folder or a linked file that needs a cover.
#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub path: &'a Arc<Path>,
    pub device: u64,
    pub is_link: bool,
}

impl Tree {
    /// The best cover to be had now. `held` is the present one, which this replaces.
    pub(super) fn cover(&mut self, spot: Spot, held: Option<Cover>, renew: bool, context: &mut Context) -> Cover {
        let was_watched = held == Some(Cover::Watched);
        let parent = self.parent(spot.path);
        let watched_if = |granted: Result<(), PollCause>| granted.map_or_else(Cover::Polled, |()| Cover::Watched);
        let cover = if context.poll_only {
            Cover::Polled(PollCause::Requested)
        } else if let Some(cause) = parent.and_then(|parent| parent.cover.cause()) {
            Cover::Polled(cause)
        } else if was_watched && !renew {
            Cover::Watched
        } else if parent.is_none_or(|parent| parent.id.device != spot.device) && is_network_mount(spot.path) {
            Cover::Polled(PollCause::NetworkMount)
        } else if WATCHES_RECURSE && parent.is_some() && !spot.is_link {
            Cover::Inherited
        } else if was_watched {
            watched_if(context.kernel.renew(spot.path))
        } else if self.watches >= self.root.max_watches() {
            Cover::Polled(PollCause::RootBudgetSpent)
        } else {
            watched_if(context.kernel.acquire(spot.path))
        };
        if held != Some(cover) {
            debug!(path = ?spot.path, ?cover, "covered");
            if let Some(held) = held {
                self.uncover(spot.path, held, context);
            }
            self.watches += usize::from(cover == Cover::Watched);
            context.coverage_changed = true;
        }
        cover
    }

    pub(super) fn uncover(&mut self, path: &Path, held: Cover, context: &mut Context) {
        if held == Cover::Watched {
            self.watches -= 1;
            context.kernel.release(path);
        }
        context.coverage_changed = true;
    }

    /// Frees a folder's watch for one that was used more recently.
    pub fn give_up_watch(&mut self, path: &Path, context: &mut Context) {
        if let Some(folder) = self.folders.get_mut(path) {
            let held = std::mem::replace(&mut folder.cover, Cover::Polled(PollCause::BudgetSpent));
            self.uncover(path, held, context);
        }
    }

    /// The folders that compete for watches, marked as belonging to tree number `tree`.
    pub fn claims(&self, tree: usize) -> impl Iterator<Item = Claim<'_>> {
        self.folders.iter().filter_map(move |(path, folder)| {
            let watched = folder.cover == Cover::Watched;
            (watched || folder.cover.cause().is_some_and(is_shortage)).then_some(Claim {
                tree,
                path,
                used: folder.used,
                watched,
            })
        })
    }

    pub fn is_short_of_watches(&self) -> bool {
        self.folders.values().any(|folder| folder.cover.cause().is_some_and(is_shortage))
    }

    /// The top of each polled subtree.
    pub fn polled(&self) -> impl Iterator<Item = Polled> {
        let folders = self.folders.iter().map(|(path, folder)| (path, Some(folder.cover)));
        folders.chain(self.links.iter().map(|(path, cover)| (path, *cover))).filter_map(|(path, cover)| {
            let cause = cover?.cause()?;
            let is_top = self.parent(path).is_none_or(|parent| parent.cover.cause().is_none());
            is_top.then(|| Polled { path: path.to_path_buf(), cause })
        })
    }

    /// Whether this is one of the tree's files and a write to it may raise no event.
    pub fn may_miss_writes_to(&self, file: &Path) -> bool {
        let cover = self.links.get(file).copied().flatten().or_else(|| Some(self.parent(file)?.cover));
        cover.is_some_and(|cover| OPEN_FILES_ARE_SILENT || cover.cause().is_some()) && self.holds_file(file)
    }
}

fn is_shortage(cause: PollCause) -> bool {
    matches!(cause, PollCause::BudgetSpent | PollCause::RootBudgetSpent | PollCause::KernelLimit)
}
