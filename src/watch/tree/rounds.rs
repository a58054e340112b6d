//! Polls and sweeps, which find the changes that raised no event.

use std::path::Path;
use std::sync::Arc;

use super::folder::{Folder, hash};
use super::{Context, Depth, Tree};
use crate::watch::platform::NO_EVENTS_WHILE_OPEN;

/// For how many seconds after its last use a folder may hold a file that is still open.
const RECENT: i64 = 7 * 24 * 3600;

/// About how many idle files one sweep checks. The limit exists because checking one may read the disk.
const FILES_PER_SWEEP: usize = 4000;

impl Tree {
    /// Checks the paths that raise no events: the root itself, links and polled folders. On macOS, where
    /// writes to open files raise none, it also checks recently used folders.
    pub fn poll(&mut self, context: &mut Context) {
        let recent = context.now - RECENT;
        self.refresh_due(context, |tree, path, folder| {
            NO_EVENTS_WHILE_OPEN && folder.last_used >= recent && tree.has_changed(path, folder)
        });
    }

    /// Does a poll, and checks each watched folder and its files. In a large tree, idle files are checked in rotation.
    pub fn sweep(&mut self, context: &mut Context) {
        let files: usize = self.folders.values().map(Folder::files).sum();
        let groups = files.div_ceil(FILES_PER_SWEEP).max(1) as u64;
        let (group, in_use) = (self.sweeps % groups, self.began.max(context.now - RECENT));
        self.sweeps += 1;
        let on_access = Arc::clone(&context.on_access);
        self.refresh_due(context, |tree, path, folder| {
            on_access(Some(tree.root.path()));
            match folder.last_used >= in_use || hash(folder.id) % groups == group {
                true => tree.has_changed(path, folder),
                false => !folder.has_same_names(path),
            }
        });
    }

    fn has_changed(&self, path: &Path, folder: &Folder) -> bool {
        let is_known = |path: &Path| self.folders.contains_key(path) || self.links.contains_key(path);
        !(folder.has_same_names(path) && folder.has_same_entries(path, is_known))
    }

    /// Refreshes the root, the links and the folders that are due. A polled folder is always due,
    /// because it must retry its watch and its mount may not update folder times.
    fn refresh_due(&mut self, context: &mut Context, is_due: impl Fn(&Self, &Path, &Folder) -> bool) {
        self.refresh_root(Depth::Entry, context);
        let folders = (self.folders.iter())
            .filter(|(path, folder)| folder.mode.cause().is_some() || is_due(self, path, folder))
            .map(|(path, _)| (path, Depth::Folder));
        let links = self.links.keys().map(|path| (path, Depth::Entry));
        let mut due: Vec<_> = folders.chain(links).map(|(path, depth)| (Arc::clone(path), depth)).collect();
        // Parents come first, so that a whole subtree can regain its watches in one round.
        due.sort_unstable_by(|(a, _), (b, _)| a.as_os_str().cmp(b.as_os_str()));
        for (path, depth) in due {
            self.refresh(&path, depth, context);
        }
    }
}
