//! The last known contents of one root. Comparing them with the disk gives the changes.

mod folder;
mod mode;
mod recent;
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

use self::folder::{EntryState, Folder};
use self::mode::{Mode, Target};
use self::recent::RecentFiles;
use super::kernel::Kernel;
use super::walk::{Entry, FolderId, Node, QueuedFolder, Scope, WalkQueue, is_absence};
use super::{Exclusions, Root};

/// The resolution, in seconds, of the coarsest file system timestamps.
const TIMESTAMP_RESOLUTION: i64 = 2;

/// How much of a path to refresh. A folder that is new or was replaced is always read in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// The path itself.
    Entry,
    /// The path and its direct entries.
    Folder,
    /// The whole subtree, setting each watch again. A watch ends silently when a folder above it
    /// moves, and a recreated folder often gets its old inode number.
    Renewal,
}

/// Is called with a root before the disk is read for it, and with `None` when the reading ends.
pub type OnAccess = Arc<dyn Fn(Option<&Path>) + Send + Sync>;

/// The state that all trees share, and the changes that they have found.
pub struct Context {
    pub kernel: Kernel,
    pub exclusions: Exclusions,
    pub poll_only: bool,
    pub samples_slow_mounts: bool,
    /// When this turn began, in Unix seconds.
    pub now: i64,
    /// Files that were created, changed or removed. `None` while a new root is first listed.
    pub changed: Option<Vec<PathBuf>>,
    pub coverage_changed: bool,
    pub on_access: OnAccess,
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
    /// Entries that can change without an event: every symbolic link, and each folder that was skipped
    /// because another path leads to it. A link to a file has its own watch mode.
    links: HashMap<Arc<Path>, Option<Mode>>,
    watches: usize,
    /// When watching began, in Unix seconds.
    began: i64,
    sweeps: u64,
    recent: RecentFiles,
    /// How far the checks that go in rotation have come.
    cursors: [usize; 3],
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
            recent: RecentFiles::default(),
            cursors: [0; 3],
        }
    }

    pub fn root(&self) -> &Root {
        &self.root
    }

    /// Acts on an event for `path`, which may lie anywhere.
    pub fn handle_event(&mut self, path: &Path, context: &mut Context) {
        if self.root.path().starts_with(path) {
            return self.refresh_root(Depth::Renewal, context);
        }
        // Most of a daemon's roots are absent, and it offers every event to each.
        if self.folders.is_empty() {
            return;
        }
        // A recursive watch also reports from folders that are excluded, or not known yet.
        let is_in_known_folder = |path: &&Path| path.parent().is_some_and(|parent| self.folders.contains_key(parent));
        let Some(nearest) = path.ancestors().find(is_in_known_folder) else { return };
        if nearest.parent() == Some(self.root.path()) && self.needs_split(nearest, context) {
            self.refresh_root(Depth::Folder, context);
        }
        self.refresh(nearest, Depth::Renewal, context);
        // Timestamps are coarse, so a write can leave the stat as it was.
        if self.holds_file(path) {
            context.report(path);
        }
    }

    pub fn refresh_root(&mut self, depth: Depth, context: &mut Context) {
        let root = self.root.path().to_owned();
        self.refresh(&root, depth, context);
    }

    /// Brings the root, or an entry of a known folder, up to date with the disk.
    pub fn refresh(&mut self, path: &Path, depth: Depth, context: &mut Context) {
        let is_root = path == self.root.path();
        if !is_root && self.parent(path).is_none() {
            return;
        }
        (context.on_access)(Some(self.root.path()));
        let entry = self.scope(context).entry(path);
        let before = match path.parent().and_then(|parent| self.folders.get_mut(parent)).zip(path.file_name()) {
            Some((parent, name)) if !is_root => {
                parent.replace(name, entry.as_ref().map(|entry| EntryState::of(&entry.node)))
            }
            _ => Some(EntryState::Folder),
        };
        let Some(entry) = entry else { return self.forget(path, before, context) };
        if let (Some(parent), Some(modified)) = (path.parent(), modified(&entry)) {
            self.mark_used(parent, modified);
        }
        let mut queue = WalkQueue::default();
        self.update(&entry, before, depth, &mut queue, context);
        while let Some(queued) = queue.pop() {
            self.enter(&queued, depth, &mut queue, context);
        }
    }

    /// Records one entry, and adds it to the walk if it is a folder that needs reading.
    fn update(
        &mut self,
        entry: &Entry,
        before: Option<EntryState>,
        depth: Depth,
        queue: &mut WalkQueue,
        context: &mut Context,
    ) {
        let (path, now) = (entry.path.as_path(), EntryState::of(&entry.node));
        if before.is_some_and(|before| mem::discriminant(&before) != mem::discriminant(&now)) {
            self.forget(path, before, context);
        }
        if entry.is_link {
            self.keep_link(entry, depth == Depth::Renewal || before != Some(now), context);
        } else {
            self.drop_link(path, context);
        }
        match &entry.node {
            Node::File(metadata) if before != Some(now) => {
                self.recent.record(path, metadata.mtime(), context.now);
                context.report(path);
            }
            Node::Folder(metadata) => {
                let queued =
                    QueuedFolder::new(entry, metadata, self.parent(path).is_some_and(|parent| parent.behind_link));
                if depth > Depth::Entry || self.folders.get(path).is_none_or(|known| known.id != queued.id) {
                    queue.push(queued);
                }
            }
            Node::Unreadable(error) if before != Some(now) => debug!(?path, %error, "skipped"),
            Node::UnusableLink if before != Some(now) => {
                debug!(?path, "skipped: the link leads to nothing wanted")
            }
            _ => {}
        }
    }

    /// Watches a folder and then lists it. This order ensures that no change is missed.
    fn enter(&mut self, queued: &QueuedFolder, depth: Depth, queue: &mut WalkQueue, context: &mut Context) {
        let is_duplicate = !self.claim(queued, context);
        // The parent may have been forgotten since this folder was queued.
        if queued.path != self.root.path() && self.parent(&queued.path).is_none() {
            return;
        }
        if is_duplicate {
            self.links.insert(Arc::from(queued.path.as_path()), None);
            return self.forget_folder(&queued.path, context);
        }
        let known = self.folders.get_key_value(queued.path.as_path());
        let path = known.map_or_else(|| Arc::from(queued.path.as_path()), |(path, _)| Arc::clone(path));
        let held = known.map(|(_, known)| known.mode);
        let replaced = known.map(|(_, known)| known.id).filter(|&id| id != queued.id);
        if let Some(id) = replaced {
            self.unclaim(id, &path);
        }
        let target = Target { path: &path, device: queued.id.device, is_link: queued.is_link };
        let renew = depth == Depth::Renewal || replaced.is_some();
        let mode = self.choose_mode(target, held, renew, context);

        let listing = self.scope(context).list(&path).inspect_err(|error| debug!(?path, %error, "cannot list"));
        let vanished = listing.as_ref().is_err_and(is_absence);
        let stable_ctime = NonZeroI64::new(queued.changed)
            .filter(|at| listing.is_ok() && at.get() < context.now - TIMESTAMP_RESOLUTION);
        let listing = listing.unwrap_or_default();
        let entries = listing.iter().map(|entry| (name(entry).into(), EntryState::of(&entry.node))).collect();
        let last_used = self.folders.get(&path).map_or(i64::MIN, |known| known.last_used);
        let folder = Folder { id: queued.id, behind_link: queued.behind_link, mode, last_used, stable_ctime, entries };
        let before = self.folders.insert(Arc::clone(&path), folder).map(|known| known.entries).unwrap_or_default();
        self.paths.insert(queued.id, Arc::clone(&path));
        self.mark_used(&path, listing.iter().filter_map(modified).fold(queued.modified, i64::max));

        // Once a root is split, its folders need watches of their own.
        let below = if depth <= Depth::Folder && mode == Mode::Split && held != Some(mode) {
            Depth::Folder
        } else if depth == Depth::Folder {
            Depth::Entry
        } else {
            depth
        };
        let mut before = before.into_iter().peekable();
        for entry in &listing {
            while let Some((gone, was)) = before.next_if(|(known, _)| **known < *name(entry)) {
                self.forget(&path.join(&*gone), Some(was), context);
            }
            let was = before.next_if(|(known, _)| **known == *name(entry)).map(|(_, was)| was);
            self.update(entry, was, below, queue, context);
        }
        for (gone, was) in before {
            self.forget(&path.join(&*gone), Some(was), context);
        }
        if vanished {
            self.forget_folder(&path, context);
        }
    }

    /// Returns whether to track the folder under this path, and drops any path that this one replaces.
    fn claim(&mut self, queued: &QueuedFolder, context: &mut Context) -> bool {
        if let Some(other) = self.paths.get(&queued.id).filter(|other| ***other != *queued.path).cloned() {
            let has_moved = !fs::metadata(&other).is_ok_and(|there| FolderId::of(&there) == queued.id);
            let is_alias = self.folders.get(&other).is_some_and(|folder| folder.behind_link);
            if has_moved || (is_alias && !queued.behind_link) {
                self.forget_folder(&other, context);
            } else if queued.behind_link {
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

    /// Drops an entry that was removed or changed its kind, and reports the files that disappeared with it.
    fn forget(&mut self, path: &Path, was: Option<EntryState>, context: &mut Context) {
        self.drop_link(path, context);
        match was {
            Some(EntryState::File(_)) => context.report(path),
            Some(EntryState::Folder) => self.forget_folder(path, context),
            Some(EntryState::Other) | None => {}
        }
    }

    fn forget_folder(&mut self, path: &Path, context: &mut Context) {
        let Some(folder) = self.folders.remove(path) else { return };
        self.unclaim(folder.id, path);
        self.release_mode(path, folder.mode, context);
        for (name, was) in folder.entries {
            self.forget(&path.join(&*name), Some(was), context);
        }
    }

    fn keep_link(&mut self, link: &Entry, renew: bool, context: &mut Context) {
        let path = Arc::from(link.path.as_path());
        let mode = match &link.node {
            Node::File(target) => {
                let held = self.links.get(&path).copied().flatten();
                Some(self.choose_mode(
                    Target { path: &path, device: target.dev(), is_link: true },
                    held,
                    renew,
                    context,
                ))
            }
            _ => None,
        };
        self.links.insert(path, mode);
    }

    fn drop_link(&mut self, path: &Path, context: &mut Context) {
        if !self.links.is_empty()
            && let Some(Some(mode)) = self.links.remove(path)
        {
            self.release_mode(path, mode, context);
        }
    }

    fn mark_used(&mut self, folder: &Path, at: i64) {
        for path in folder.ancestors() {
            match self.folders.get_mut(path) {
                Some(folder) if folder.last_used < at => folder.last_used = at,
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
