//! Saves an open archive whose file was deleted or replaced. Its content is lost when the last connection closes.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::columns::bytes;
use super::{Store, beside};

const INFIX: &str = ".rescued-";

impl Store {
    /// Copies what this connection sees to a new private file in `folder`, and returns that file's path.
    pub fn rescue_into(&self, folder: &Path, now: Timestamp) -> io::Result<PathBuf> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let copy = tempfile::NamedTempFile::new_in(folder)?;
        self.db.execute("VACUUM INTO CAST(? AS TEXT)", [bytes(copy.path())]).map_err(io::Error::other)?;
        copy.as_file().sync_all()?;
        let name = folder.join(self.path.file_name().unwrap_or_default());
        let path = beside(&name, &format!("{INFIX}{}", now.strftime("%Y%m%dT%H%M%SZ")));
        copy.persist_noclobber(&path)?;
        Ok(path)
    }

    /// The copies that were rescued beside this archive, oldest first.
    pub fn rescued_copies(&self) -> Vec<PathBuf> {
        let prefix = beside(&self.path, INFIX);
        let entries = self.path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
        // A copy's name ends with its time, unlike those of its own `-wal` and lock files.
        let is_copy = |path: &PathBuf| bytes(path).starts_with(bytes(&prefix)) && bytes(path).ends_with(b"Z");
        let mut copies: Vec<_> = entries.map(|entry| entry.path()).filter(is_copy).collect();
        copies.sort();
        copies
    }
}
