//! The regular looks at a tree, which find what raised no event.

use std::path::Path;
use std::sync::Arc;

use super::folder::{Folder, hash};
use super::{Context, Reach, Tree};
use crate::watch::platform::OPEN_FILES_ARE_SILENT;

/// For how many seconds after its last use a folder may hold a file that is still open.
const RECENT: i64 = 7 * 24 * 3600;

/// About how many unused files one sweep checks. Once they have left the cache, each costs a read of the disk.
const FILES_PER_SWEEP: usize = 4000;

impl Tree {
    /// Looks at whatever raises no event: the root's own path, links and polled folders, as well as
    /// recent folders where open files are silent.
    pub fn poll(&mut self, context: &mut Context) {
        let recent = context.now - RECENT;
        self.refresh_due(context, |tree, path, folder| {
            OPEN_FILES_ARE_SILENT && folder.used >= recent && tree.has_changed(path, folder)
        });
    }

    /// Also looks at each watched folder and its files. Where there are many, those that lie unused take turns.
    pub fn sweep(&mut self, context: &mut Context) {
        let files: usize = self.folders.values().map(Folder::files).sum();
        let turns = files.div_ceil(FILES_PER_SWEEP).max(1) as u64;
        let (turn, in_use) = (self.sweeps % turns, self.began.max(context.now - RECENT));
        self.sweeps += 1;
        self.refresh_due(context, |tree, path, folder| {
            match folder.used >= in_use || hash(folder.id) % turns == turn {
                true => tree.has_changed(path, folder),
                false => !folder.has_same_names(path),
            }
        });
    }

    fn has_changed(&self, path: &Path, folder: &Folder) -> bool {
        let is_known = |path: &Path| self.folders.contains_key(path) || self.links.contains_key(path);
        !(folder.has_same_names(path) && folder.has_same_entries(path, is_known))
    }

    /// A polled folder is always due: it tries for a watch again, and its mount may keep no times for folders.
    fn refresh_due(&mut self, context: &mut Context, is_due: impl Fn(&Self, &Path, &Folder) -> bool) {
        self.refresh_root(Reach::Entry, context);
        let folders = (self.folders.iter())
            .filter(|(path, folder)| folder.cover.cause().is_some() || is_due(self, path, folder))
            .map(|(path, _)| (path, Reach::Folder));
        let links = self.links.keys().map(|path| (path, Reach::Entry));
        let mut due: Vec<_> = folders.chain(links).map(|(path, reach)| (Arc::clone(path), reach)).collect();
        // Parents come first, so that a whole subtree can regain its watches in one round.
        due.sort_unstable_by(|(a, _), (b, _)| a.as_os_str().cmp(b.as_os_str()));
        for (path, reach) in due {
            self.refresh(&path, reach, context);
        }
    }
}
