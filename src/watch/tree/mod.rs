//! What one root held when it was last looked at. Comparing that with the disk gives the changes.

mod cover;
mod folder;
mod rounds;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::mem;
use std::num::NonZeroI64;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracing::debug;

use self::cover::{Cover, Spot};
use self::folder::{Folder, Known};
use super::kernel::Kernel;
use super::walk::{Entry, FolderId, Frontier, Node, Scope, Step, is_absence};
use super::{Exclusions, Root};

/// The step, in seconds, of the coarsest file times in use.
const COARSEST_TIME: i64 = 2;

/// How far a look at a path goes. A folder that is new or was replaced is always read in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// The path itself.
    Entry,
    /// Also what is directly in it.
    Folder,
    /// All that is below it, and each watch is set again: a watch ends unannounced when a folder above
    /// it moves, and a folder that is made again often gets its old inode number.
    Renewal,
}

/// What all trees share, and what their looks at the disk have found.
pub struct Context {
    pub kernel: Kernel,
    pub exclusions: Exclusions,
    pub poll_only: bool,
    /// When this turn began, in Unix seconds.
    pub now: i64,
    /// Files that were created, changed or removed. `None` while a new root is first listed.
    pub changed: Option<Vec<PathBuf>>,
    pub coverage_changed: bool,
}

impl Context {
    fn report(&mut self, path: &Path) {
        if let Some(changed) = &mut self.changed {
            changed.push(path.to_owned());
        }
    }
}

pub struct Tree {
    root: Root,
    folders: HashMap<Arc<Path>, Folder>,
    /// The path under which each folder is known, when several lead to it.
    paths: HashMap<FolderId, Arc<Path>>,
    /// What can come and go with no event here: every symbolic link, and each folder that was passed
    /// over because another path leads to it. A link to a file has a cover of its own.
    links: HashMap<Arc<Path>, Option<Cover>>,
    watches: usize,
    /// When watching began, in Unix seconds.
    began: i64,
    sweeps: u64,
}

impl Tree {
    pub fn new(root: Root, now: i64) -> Self {
        Self {
            root,
            folders: HashMap::new(),
            paths: HashMap::new(),
            links: HashMap::new(),
            watches: 0,
            began: now,
            sweeps: 0,
        }
    }

    pub fn root(&self) -> &Root {
        &self.root
    }

    /// Acts on an event for `path`, which may lie anywhere.
    pub fn handle_event(&mut self, path: &Path, context: &mut Context) {
        if self.root.path().starts_with(path) {
            return self.refresh_root(Reach::Renewal, context);
        }
        // A recursive watch also reports from folders that are excluded, or not known yet.
        let is_in_known_folder = |path: &&Path| path.parent().is_some_and(|parent| self.folders.contains_key(parent));
        let Some(nearest) = path.ancestors().find(is_in_known_folder) else { return };
        self.refresh(nearest, Reach::Renewal, context);
        // Timestamps are coarse, so a write can leave the stat as it was.
        if self.holds_file(path) {
            context.report(path);
        }
    }

    pub fn refresh_root(&mut self, reach: Reach, context: &mut Context) {
        let root = self.root.path().to_owned();
        self.refresh(&root, reach, context);
    }

    /// Brings the root, or an entry of a known folder, up to date with the disk.
    pub fn refresh(&mut self, path: &Path, reach: Reach, context: &mut Context) {
        let is_root = path == self.root.path();
        if !is_root && self.parent(path).is_none() {
            return;
        }
        let entry = self.scope(context).entry(path);
        let before = match path.parent().and_then(|parent| self.folders.get_mut(parent)).zip(path.file_name()) {
            Some((parent, name)) if !is_root => {
                parent.replace(name, entry.as_ref().map(|entry| Known::of(&entry.node)))
            }
            _ => Some(Known::Folder),
        };
        let Some(entry) = entry else { return self.forget(path, before, context) };
        if let (Some(parent), Some(modified)) = (path.parent(), modified(&entry)) {
            self.mark_used(parent, modified);
        }
        let mut frontier = Frontier::default();
        self.update(&entry, before, reach, &mut frontier, context);
        while let Some(step) = frontier.pop() {
            self.enter(&step, reach, &mut frontier, context);
        }
    }

    /// Takes in one entry, and adds it to the walk if it is a folder that needs reading.
    fn update(
        &mut self,
        entry: &Entry,
        before: Option<Known>,
        reach: Reach,
        frontier: &mut Frontier,
        context: &mut Context,
    ) {
        let (path, now) = (entry.path.as_path(), Known::of(&entry.node));
        if before.is_some_and(|before| mem::discriminant(&before) != mem::discriminant(&now)) {
            self.forget(path, before, context);
        }
        if entry.is_link {
            self.keep_link(entry, reach == Reach::Renewal || before != Some(now), context);
        } else {
            self.drop_link(path, context);
        }
        match &entry.node {
            Node::File(_) if before != Some(now) => context.report(path),
            Node::Folder(metadata) => {
                let step = Step::new(entry, metadata, self.parent(path).is_some_and(|parent| parent.behind_link));
                if reach > Reach::Entry || self.folders.get(path).is_none_or(|known| known.id != step.id) {
                    frontier.push(step);
                }
            }
            Node::Unreadable(error) if before != Some(now) => debug!(?path, %error, "skipped"),
            Node::DeadEnd if before != Some(now) => {
                debug!(?path, "skipped: the link leads to nothing wanted")
            }
            _ => {}
        }
    }

    /// Watches a folder and then lists it. In that order, no change falls between the two.
    fn enter(&mut self, step: &Step, reach: Reach, frontier: &mut Frontier, context: &mut Context) {
        let is_duplicate = !self.claim(step, context);
        // The parent may have been forgotten since this step joined the walk.
        if step.path != self.root.path() && self.parent(&step.path).is_none() {
            return;
        }
        if is_duplicate {
            self.links.insert(Arc::from(step.path.as_path()), None);
            return self.forget_folder(&step.path, context);
        }
        let known = self.folders.get_key_value(step.path.as_path());
        let path = known.map_or_else(|| Arc::from(step.path.as_path()), |(path, _)| Arc::clone(path));
        let held = known.map(|(_, known)| known.cover);
        let replaced = known.map(|(_, known)| known.id).filter(|&id| id != step.id);
        if let Some(id) = replaced {
            self.unclaim(id, &path);
        }
        let spot = Spot { path: &path, device: step.id.device, is_link: step.is_link };
        let renew = reach == Reach::Renewal || replaced.is_some();
        let cover = self.cover(spot, held, renew, context);

        let listing = self.scope(context).list(&path).inspect_err(|error| debug!(?path, %error, "cannot list"));
        let vanished = listing.as_ref().is_err_and(is_absence);
        let settled =
            NonZeroI64::new(step.changed).filter(|at| listing.is_ok() && at.get() < context.now - COARSEST_TIME);
        let listing = listing.unwrap_or_default();
        let entries = listing.iter().map(|entry| (name(entry).into(), Known::of(&entry.node))).collect();
        let used = self.folders.get(&path).map_or(i64::MIN, |known| known.used);
        let folder = Folder { id: step.id, behind_link: step.behind_link, cover, used, settled, entries };
        let before = self.folders.insert(Arc::clone(&path), folder).map(|known| known.entries).unwrap_or_default();
        self.paths.insert(step.id, Arc::clone(&path));
        self.mark_used(&path, listing.iter().filter_map(modified).fold(step.modified, i64::max));

        let below = if reach == Reach::Folder { Reach::Entry } else { reach };
        let mut before = before.into_iter().peekable();
        for entry in &listing {
            while let Some((gone, was)) = before.next_if(|(known, _)| **known < *name(entry)) {
                self.forget(&path.join(&*gone), Some(was), context);
            }
            let was = before.next_if(|(known, _)| **known == *name(entry)).map(|(_, was)| was);
            self.update(entry, was, below, frontier, context);
        }
        for (gone, was) in before {
            self.forget(&path.join(&*gone), Some(was), context);
        }
        if vanished {
            self.forget_folder(&path, context);
        }
    }

    /// Whether the folder is to be known under this path rather than under another.
    fn claim(&mut self, step: &Step, context: &mut Context) -> bool {
        if let Some(other) = self.paths.get(&step.id).filter(|other| ***other != *step.path).cloned() {
            let has_moved = !fs::metadata(&other).is_ok_and(|there| FolderId::of(&there) == step.id);
            let is_alias = self.folders.get(&other).is_some_and(|folder| folder.behind_link);
            if has_moved || (is_alias && !step.behind_link) {
                self.forget_folder(&other, context);
            } else if step.behind_link {
                return false;
            }
        }
        true
    }

    fn unclaim(&mut self, id: FolderId, path: &Path) {
        if self.paths.get(&id).is_some_and(|owner| **owner == *path) {
            self.paths.remove(&id);
        }
    }

    /// Drops an entry that is no longer what it `was`, and reports the files that went with it.
    fn forget(&mut self, path: &Path, was: Option<Known>, context: &mut Context) {
        self.drop_link(path, context);
        match was {
            Some(Known::File(_)) => context.report(path),
            Some(Known::Folder) => self.forget_folder(path, context),
            Some(Known::Other) | None => {}
        }
    }

    fn forget_folder(&mut self, path: &Path, context: &mut Context) {
        let Some(folder) = self.folders.remove(path) else { return };
        self.unclaim(folder.id, path);
        self.uncover(path, folder.cover, context);
        for (name, was) in folder.entries {
            self.forget(&path.join(&*name), Some(was), context);
        }
    }

    fn keep_link(&mut self, link: &Entry, renew: bool, context: &mut Context) {
        let path = Arc::from(link.path.as_path());
        let cover = match &link.node {
            Node::File(target) => {
                let held = self.links.get(&path).copied().flatten();
                Some(self.cover(Spot { path: &path, device: target.dev(), is_link: true }, held, renew, context))
            }
            _ => None,
        };
        self.links.insert(path, cover);
    }

    fn drop_link(&mut self, path: &Path, context: &mut Context) {
        if !self.links.is_empty()
            && let Some(Some(cover)) = self.links.remove(path)
        {
            self.uncover(path, cover, context);
        }
    }

    fn mark_used(&mut self, folder: &Path, at: i64) {
        for path in folder.ancestors() {
            match self.folders.get_mut(path) {
                Some(folder) if folder.used < at => folder.used = at,
                _ => break,
            }
        }
    }

    pub fn holds_file(&self, path: &Path) -> bool {
        self.parent(path).zip(path.file_name()).is_some_and(|(parent, name)| parent.holds_file(name))
    }

    fn parent(&self, path: &Path) -> Option<&Folder> {
        self.folders.get(path.parent()?)
    }

    fn scope<'a>(&'a self, context: &'a Context) -> Scope<'a> {
        Scope { root: &self.root, exclusions: &context.exclusions }
    }
}

fn name(entry: &Entry) -> &OsStr {
    entry.path.file_name().unwrap_or_default()
}

fn modified(entry: &Entry) -> Option<i64> {
    match &entry.node {
        Node::File(metadata) => Some(metadata.mtime()),
        _ => None,
    }
}
