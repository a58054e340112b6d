//! The last known state of one folder.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::mem;
use std::num::NonZeroI64;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::mode::Mode;
use crate::watch::walk::{FolderId, Node};

/// The last known state of an entry. A file keeps only a hash of its stat, to save memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryState {
    File(u64),
    Folder,
    Other,
}

impl EntryState {
    pub fn of(node: &Node) -> Self {
        match node {
            Node::File(file) => Self::file(file),
            Node::Folder(_) => Self::Folder,
            Node::Unreadable(_) | Node::UnusableLink => Self::Other,
        }
    }

    fn file(file: &Metadata) -> Self {
        let times = (file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec());
        let stat = (file.ino(), file.len(), file.mode(), times);
        Self::File(hash(stat))
    }
}

/// A hash that is the same in every run.
pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

pub struct Folder {
    pub id: FolderId,
    pub behind_link: bool,
    pub mode: Mode,
    /// The latest modification time in or below the folder, in Unix seconds.
    pub last_used: i64,
    /// The folder's change time when it was listed. `None` if it was so recent that a later change could equal it.
    pub stable_ctime: Option<NonZeroI64>,
    /// The entries, sorted by name.
    pub entries: Vec<(Box<OsStr>, EntryState)>,
}

impl Folder {
    /// Whether the folder's list of names is unchanged. A watch keeps the folder's inode in memory, so this is cheap.
    pub fn has_same_names(&self, path: &Path) -> bool {
        let is_same =
            |now: Metadata| (FolderId::of(&now), NonZeroI64::new(now.ctime())) == (self.id, self.stable_ctime);
        self.stable_ctime.is_some() && fs::metadata(path).is_ok_and(is_same)
    }

    /// Whether every known entry is unchanged on disk.
    pub fn has_same_entries(&self, path: &Path, is_known_folder: impl Fn(&Path) -> bool) -> bool {
        self.entries.iter().all(|(name, known)| match known {
            EntryState::File(_) => fs::metadata(path.join(&**name)).is_ok_and(|now| EntryState::file(&now) == *known),
            EntryState::Folder => is_known_folder(&path.join(&**name)),
            EntryState::Other => false,
        })
    }

    pub fn files(&self) -> usize {
        self.entries.iter().filter(|(_, known)| matches!(known, EntryState::File(_))).count()
    }

    pub fn folders(&self) -> usize {
        self.entries.iter().filter(|(_, known)| *known == EntryState::Folder).count()
    }

    fn position(&self, name: &OsStr) -> Result<usize, usize> {
        self.entries.binary_search_by(|(known, _)| (**known).cmp(name))
    }

    pub fn holds_file(&self, name: &OsStr) -> bool {
        self.position(name).is_ok_and(|at| matches!(self.entries[at].1, EntryState::File(_)))
    }

    /// Sets or removes an entry, and returns its previous state.
    pub fn replace(&mut self, name: &OsStr, now: Option<EntryState>) -> Option<EntryState> {
        match (self.position(name), now) {
            (Ok(at), Some(now)) => Some(mem::replace(&mut self.entries[at].1, now)),
            (Ok(at), None) => Some(self.entries.remove(at).1),
            (Err(at), Some(now)) => {
                self.entries.insert(at, (name.into(), now));
                None
            }
            (Err(_), None) => None,
        }
    }
}
