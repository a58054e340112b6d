//! What is remembered of one folder.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::mem;
use std::num::NonZeroI64;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::cover::Cover;
use crate::watch::walk::{FolderId, Node};

/// What an entry was. A file is known by a hash of its stat, which keeps a large tree small.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Known {
    File(u64),
    Folder,
    Other,
}

impl Known {
    pub fn of(node: &Node) -> Self {
        match node {
            Node::File(file) => Self::file(file),
            Node::Folder(_) => Self::Folder,
            Node::Unreadable(_) | Node::DeadEnd => Self::Other,
        }
    }

    fn file(file: &Metadata) -> Self {
        let times = (file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec());
        let stat = (file.ino(), file.len(), file.mode(), times);
        Self::File(hash(stat))
    }
}

/// The same in every run.
pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

pub struct Folder {
    pub id: FolderId,
    pub behind_link: bool,
    pub cover: Cover,
    /// The latest modification time in or below it, in Unix seconds.
    pub used: i64,
    /// Its change time when it was listed, if that was old enough for any later change to differ.
    pub settled: Option<NonZeroI64>,
    /// In order of name.
    pub entries: Vec<(Box<OsStr>, Known)>,
}

impl Folder {
    /// Whether it has the names that it had. A watch keeps the folder's inode in memory, so this is cheap.
    pub fn has_same_names(&self, path: &Path) -> bool {
        let is_same = |now: Metadata| (FolderId::of(&now), NonZeroI64::new(now.ctime())) == (self.id, self.settled);
        self.settled.is_some() && fs::metadata(path).is_ok_and(is_same)
    }

    /// Whether each name leads to what it did.
    pub fn has_same_entries(&self, path: &Path, is_known_folder: impl Fn(&Path) -> bool) -> bool {
        self.entries.iter().all(|(name, known)| match known {
            Known::File(_) => fs::metadata(path.join(&**name)).is_ok_and(|now| Known::file(&now) == *known),
            Known::Folder => is_known_folder(&path.join(&**name)),
            Known::Other => false,
        })
    }

    pub fn files(&self) -> usize {
        self.entries.iter().filter(|(_, known)| matches!(known, Known::File(_))).count()
    }

    fn position(&self, name: &OsStr) -> Result<usize, usize> {
        self.entries.binary_search_by(|(known, _)| (**known).cmp(name))
    }

    pub fn holds_file(&self, name: &OsStr) -> bool {
        self.position(name).is_ok_and(|at| matches!(self.entries[at].1, Known::File(_)))
    }

    /// Returns what was there before.
    pub fn replace(&mut self, name: &OsStr, now: Option<Known>) -> Option<Known> {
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
