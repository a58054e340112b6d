//! What is remembered of one folder.

use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem;
use std::num::NonZeroI64;
use std::os::unix::fs::MetadataExt;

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
            Node::File(file) => {
                let times = (file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec());
                let stat = (file.ino(), file.len(), file.mode(), times);
                Self::File(BuildHasherDefault::<DefaultHasher>::new().hash_one(stat))
            }
            Node::Folder(_) => Self::Folder,
            Node::Unreadable(_) | Node::DeadEnd => Self::Other,
        }
    }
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
