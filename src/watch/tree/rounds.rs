//! Polls and sweeps, which find the changes that raised no event.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folder::{Folder, hash};
use super::mode::Mode;
use super::recent::RECENT;
use super::{Context, Depth, Tree};

/// About how many idle files one sweep checks. The limit exists because checking one may read the disk.
const FILES_PER_SWEEP: usize = 4000;

/// What one poll checks on a slow mount, besides the recent files. It lists the folders used last. In rotation it
/// lists the folders directly in the root, lists all folders, and checks all entries.
const RECENT_FOLDERS: usize = 20;
const IN_ROTATION: [usize; 3] = [20, 20, 80];

/// One call on the disk. Listings come first, parents before their children.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Check {
    /// Of a folder's names. A slow mount may not update a folder's times.
    Listing(PathBuf),
    Stat(PathBuf),
}

impl Tree {
    /// Checks the paths that raise no events: the root itself, links, polled folders, and recent files that may be open.
    pub fn poll(&mut self, context: &mut Context) {
        self.refresh_due(context, |_, _, _| false);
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

    /// Does a poll, and refreshes the folders that are due. A folder that lacks a watch is always due, to retry that.
    fn refresh_due(&mut self, context: &mut Context, is_due: impl Fn(&Self, &Path, &Folder) -> bool) {
        self.refresh_root(Depth::Entry, context);
        let lacks_events = |folder: &Folder| folder.mode.cause().is_some() || folder.mode == Mode::Split;
        let folders = (self.folders.iter())
            .filter(|(path, folder)| {
                !(context.samples_slow_mounts && folder.mode.is_slow())
                    && (lacks_events(folder) || is_due(self, path, folder))
            })
            .map(|(path, _)| (path, Depth::Folder));
        let links = self.links.keys().map(|path| (path, Depth::Entry));
        let mut due: Vec<_> = folders.chain(links).map(|(path, depth)| (Arc::clone(path), depth)).collect();
        // Parents come first, so that a whole subtree can regain its watches in one round.
        due.sort_unstable_by(|(a, _), (b, _)| a.as_os_str().cmp(b.as_os_str()));
        for (path, depth) in due {
            self.refresh(&path, depth, context);
        }

        let mut sample = if context.samples_slow_mounts { self.sample_slow_folders() } else { BTreeSet::new() };
        let recent = self.recent.paths(context.now).filter(|it| self.may_miss_writes_to(it, context.kernel.strategy));
        sample.extend(recent.map(|file| Check::Stat(file.to_owned())));
        for check in sample {
            match check {
                Check::Listing(folder) => self.compare_names(&folder, context),
                Check::Stat(path) => self.refresh(&path, Depth::Entry, context),
            }
        }
    }

    /// What this poll checks on slow mounts. A small tree is checked whole.
    fn sample_slow_folders(&mut self) -> BTreeSet<Check> {
        let mut folders = Vec::from_iter(self.folders.iter().filter(|(_, folder)| folder.mode.is_slow()));
        folders.sort_unstable_by_key(|(path, _)| path.as_os_str());
        let all = Vec::from_iter(folders.iter().map(|(path, _)| &***path));
        let top = Vec::from_iter(all.iter().copied().filter(|folder| folder.parent() == Some(self.root.path())));
        let entries =
            folders.iter().flat_map(|&(path, folder)| folder.entries.iter().map(move |(name, _)| (path, name)));
        let entries = Vec::from_iter(entries);
        // The sort is stable, so a folder stays ahead of those in it.
        folders.sort_by_key(|(_, folder)| Reverse(folder.last_used));
        let recent = folders.iter().take(RECENT_FOLDERS).map(|(path, _)| &***path);

        let mut next = |lane: usize, length: usize| {
            let start = self.cursors[lane] % length.max(1);
            self.cursors[lane] = start + IN_ROTATION[lane];
            (start..length).chain(0..start).take(IN_ROTATION[lane])
        };
        let listed = recent.chain(next(0, top.len()).map(|at| top[at])).chain(next(1, all.len()).map(|at| all[at]));
        let checked = next(2, entries.len()).map(|at| Check::Stat(entries[at].0.join(&**entries[at].1)));
        listed.map(|folder| Check::Listing(folder.to_owned())).chain(checked).collect()
    }

    fn compare_names(&mut self, path: &Path, context: &mut Context) {
        let Some(folder) = self.folders.get(path) else { return };
        (context.on_access)(Some(self.root.path()));
        match self.scope(context).changed_names(path, folder.entries.iter().map(|(name, _)| &**name)) {
            Ok(changed) => changed.iter().for_each(|entry| self.refresh(entry, Depth::Entry, context)),
            Err(_) => self.refresh(path, Depth::Folder, context),
        }
    }
}
