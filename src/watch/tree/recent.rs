//! The files of a tree that changed last, which are the likeliest to change again.

use std::path::{Path, PathBuf};

/// For how many seconds after its last change a file or folder counts as in use.
pub const RECENT: i64 = 7 * 24 * 3600;

const MAX_FILES: usize = 48;

/// Each file with its modification time.
#[derive(Default)]
pub struct RecentFiles(Vec<(i64, PathBuf)>);

impl RecentFiles {
    pub fn record(&mut self, path: &Path, modified: i64, now: i64) {
        if modified >= now - RECENT {
            self.0.retain(|(_, known)| known.as_os_str() != path.as_os_str());
            self.0.insert(self.0.partition_point(|(at, _)| *at > modified), (modified, path.to_owned()));
            self.0.truncate(MAX_FILES);
        }
    }

    pub fn paths(&self, now: i64) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(move |(modified, _)| *modified >= now - RECENT).map(|(_, path)| path.as_path())
    }
}
