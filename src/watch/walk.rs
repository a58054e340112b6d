//! Walks a root: decides which entries are included and in what order folders are entered.
//!
//! Only folders are ever opened, so a FIFO or a device cannot block a walk.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::{self, FileType, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use tracing::debug;

use super::{EntryKind, Exclusions, Root};

/// An item that [`scan`] found.
#[derive(Debug)]
pub(crate) enum Found {
    /// A regular file, or a link to one with the metadata of its target.
    File(PathBuf, Metadata),
    /// A folder that could not be listed, or an entry that could not be examined.
    Unreadable(PathBuf, io::Error),
}

/// Visits every file that a watcher of `root` would report, in a fixed order.
///
/// A folder is entered once, under its real path if the root holds it. A missing root yields nothing.
pub(crate) fn scan(root: &Root, exclusions: &Exclusions, visit: &mut dyn FnMut(Found)) {
    let scope = Scope { root, exclusions };
    let mut queue = WalkQueue::default();
    let mut entered = HashSet::new();
    let mut take = |entries: Vec<Entry>, behind_link: bool, queue: &mut WalkQueue| {
        for entry in entries {
            match entry.node {
                Node::File(metadata) => visit(Found::File(entry.path, metadata)),
                Node::Unreadable(error) => visit(Found::Unreadable(entry.path, error)),
                Node::Folder(ref metadata) => queue.push(QueuedFolder::new(&entry, metadata, behind_link)),
                Node::UnusableLink => {}
            }
        }
    };
    take(scope.entry(root.path()).into_iter().collect(), false, &mut queue);
    while let Some(queued) = queue.pop() {
        if entered.insert(queued.id) || !queued.behind_link {
            let entries = scope
                .list(&queued.path)
                .unwrap_or_else(|error| Entry::failed(queued.path, error).into_iter().collect());
            take(entries, queued.behind_link, &mut queue);
        }
    }
}

/// A name in a folder, and what it leads to.
pub(super) struct Entry {
    pub path: PathBuf,
    pub is_link: bool,
    pub node: Node,
}

pub(super) enum Node {
    File(Metadata),
    Folder(Metadata),
    Unreadable(io::Error),
    /// A link that dangles, loops or leads to something unwanted. Its target can change without an event.
    UnusableLink,
}

impl Entry {
    fn failed(path: PathBuf, error: io::Error) -> Option<Self> {
        (!is_absence(&error)).then_some(Self { path, is_link: false, node: Node::Unreadable(error) })
    }
}

/// Whether an error means only that nothing exists at the path.
pub(crate) fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
        || error.raw_os_error() == Some(Errno::ELOOP as i32)
}

/// A root and its exclusions, which together decide the entries that are included.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub root: &'a Root,
    pub exclusions: &'a Exclusions,
}

impl Scope<'_> {
    /// The included entries of a folder, sorted by name.
    pub fn list(self, folder: &Path) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for item in fs::read_dir(folder)? {
            let item = item?;
            entries.extend(match item.file_type() {
                Ok(file_type) => self.classify(item.path(), file_type, || item.metadata()),
                Err(error) => Entry::failed(item.path(), error),
            });
        }
        entries.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        Ok(entries)
    }

    /// The names in a folder that are not known and may be included, and the known ones that are gone. It makes no stat.
    pub fn changed_names<'k>(self, folder: &Path, known: impl Iterator<Item = &'k OsStr>) -> io::Result<Vec<PathBuf>> {
        let (mut gone, mut changed) = (known.collect::<HashSet<_>>(), Vec::new());
        for item in fs::read_dir(folder)? {
            let item = item?;
            if !gone.remove(&*item.file_name()) {
                let (path, file_type) = (item.path(), item.file_type()?);
                let may_be_wanted = match kind_of(file_type) {
                    Some(kind) => self.wants(&path, kind),
                    None => file_type.is_symlink() && self.might_want(&path),
                };
                changed.extend(may_be_wanted.then_some(path));
            }
        }
        changed.extend(gone.into_iter().map(|name| folder.join(name)));
        Ok(changed)
    }

    /// The entry for the root, or for one path as [`Self::list`] would return it.
    pub fn entry(self, path: &Path) -> Option<Entry> {
        if path == self.root.path() {
            let node = match fs::metadata(path) {
                Ok(metadata) if metadata.is_dir() => Node::Folder(metadata),
                Ok(_) => Node::Unreadable(io::ErrorKind::NotADirectory.into()),
                Err(error) => return Entry::failed(path.to_owned(), error),
            };
            return Some(Entry { path: path.to_owned(), is_link: false, node });
        }
        match fs::symlink_metadata(path) {
            Ok(metadata) => self.classify(path.to_owned(), metadata.file_type(), || Ok(metadata)),
            Err(error) => Entry::failed(path.to_owned(), error).filter(|_| self.might_want(path)),
        }
    }

    fn classify(
        self,
        path: PathBuf,
        file_type: FileType,
        stat: impl FnOnce() -> io::Result<Metadata>,
    ) -> Option<Entry> {
        if file_type.is_symlink() {
            return self.might_want(&path).then(|| Entry { node: self.follow(&path), is_link: true, path });
        }
        let Some(kind) = kind_of(file_type) else {
            debug!(?path, "skipped: neither a file nor a folder");
            return None;
        };
        if !self.wants(&path, kind) {
            return None;
        }
        match stat() {
            Ok(metadata) => Some(Entry { path, is_link: false, node: node_of(metadata) }),
            Err(error) => Entry::failed(path, error),
        }
    }

    fn follow(self, link: &Path) -> Node {
        match fs::metadata(link) {
            Ok(target) if !kind_of(target.file_type()).is_some_and(|kind| self.wants(link, kind)) => Node::UnusableLink,
            Ok(target) if target.is_dir() && self.leads_upwards(link) => Node::UnusableLink,
            Ok(target) => node_of(target),
            Err(error) if is_absence(&error) => Node::UnusableLink,
            Err(error) => Node::Unreadable(error),
        }
    }

    /// Whether a link leads to a folder above itself. Following it would loop, and include the root's siblings.
    fn leads_upwards(self, link: &Path) -> bool {
        let Ok(target) = link.canonicalize() else { return true };
        let mut above = link.parent().into_iter().chain([self.root.path()]);
        above.any(|folder| folder.canonicalize().is_ok_and(|real| real.starts_with(&target)))
    }

    fn might_want(self, path: &Path) -> bool {
        self.wants(path, EntryKind::File) || self.wants(path, EntryKind::Folder)
    }

    pub fn wants(self, path: &Path, kind: EntryKind) -> bool {
        let Ok(relative) = path.strip_prefix(self.root.path()) else { return false };
        if self.exclusions.matches(relative, kind) {
            debug!(?path, "skipped: it matches an exclusion");
            return false;
        }
        let wanted = self.root.wants(relative, kind);
        if !wanted {
            debug!(?path, "skipped: nothing that is read from this root");
        }
        wanted
    }
}

fn kind_of(file_type: FileType) -> Option<EntryKind> {
    if file_type.is_dir() { Some(EntryKind::Folder) } else { file_type.is_file().then_some(EntryKind::File) }
}

fn node_of(metadata: Metadata) -> Node {
    match kind_of(metadata.file_type()) {
        Some(EntryKind::File) => Node::File(metadata),
        Some(EntryKind::Folder) => Node::Folder(metadata),
        None => Node::UnusableLink,
    }
}

/// A folder's identity, which is the same for every path to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct FolderId {
    pub device: u64,
    inode: u64,
}

impl FolderId {
    pub fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// A folder that a walk has yet to enter.
pub(super) struct QueuedFolder {
    pub path: PathBuf,
    pub id: FolderId,
    /// The folder's modification time and change time, in Unix seconds.
    pub modified: i64,
    pub changed: i64,
    pub is_link: bool,
    /// Whether this or any folder between it and the root is a link.
    pub behind_link: bool,
}

impl QueuedFolder {
    pub fn new(entry: &Entry, metadata: &Metadata, parent_behind_link: bool) -> Self {
        Self {
            path: entry.path.clone(),
            id: FolderId::of(metadata),
            modified: metadata.mtime(),
            changed: metadata.ctime(),
            is_link: entry.is_link,
            behind_link: entry.is_link || parent_behind_link,
        }
    }
}

/// The folders left to enter. The order is depth first and by name, with links last so that a real path wins.
#[derive(Default)]
pub(super) struct WalkQueue {
    just_found: Vec<QueuedFolder>,
    stack: Vec<QueuedFolder>,
    links: VecDeque<QueuedFolder>,
}

impl WalkQueue {
    pub fn push(&mut self, queued: QueuedFolder) {
        if queued.is_link { self.links.push_back(queued) } else { self.just_found.push(queued) }
    }

    pub fn pop(&mut self) -> Option<QueuedFolder> {
        self.stack.extend(self.just_found.drain(..).rev());
        self.stack.pop().or_else(|| self.links.pop_front())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn scanned(root: &Root) -> Vec<String> {
        let mut found = Vec::new();
        scan(root, &Exclusions::default(), &mut |item| {
            found.push(match item {
                Found::File(path, metadata) => {
                    format!("{} {}", path.strip_prefix(root.path()).unwrap().display(), metadata.len())
                }
                Found::Unreadable(path, error) => {
                    format!("{:?} {:?}", path.file_name().unwrap(), error.kind())
                }
            });
        });
        found
    }

    #[test]
    fn a_scan_finds_each_wanted_file_once_and_in_order() {
        let home = tempfile::tempdir().unwrap();
        let at = |path| home.path().join(path);
        for file in ["root/z/b", "root/z/a", "root/top", "root/x.tmp", "root/.git/c", "away/d", "beside"] {
            fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            fs::write(at(file), "12").unwrap();
        }
        for (link, target) in [
            ("root/alias", "z"),
            ("root/first", "../away"),
            ("root/second", "../away"),
            ("root/file", "../beside"),
            ("root/dangling", "nowhere"),
            ("root/itself", "itself"),
            ("root/z/up", "../.."),
        ] {
            symlink(target, at(link)).unwrap();
        }
        nix::unistd::mkfifo(&at("root/pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();

        assert_eq!(scanned(&Root::recursive(at("root"))), ["file 2", "top 2", "z/a 2", "z/b 2", "first/d 2"]);
        assert_eq!(scanned(&Root::shallow(at("root"))), ["file 2", "top 2"]);
        assert_eq!(scanned(&Root::recursive(at("root")).filter(|path, _| path.starts_with("z"))), ["z/a 2", "z/b 2"]);
        assert_eq!(scanned(&Root::recursive(at("missing"))), [""; 0]);
        assert_eq!(scanned(&Root::recursive(at("beside"))), [r#""beside" NotADirectory"#]);
    }
}
