//! Small files beside an archive, which one process leaves for others. None holds anything that must last.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The path of a file that is named after a database, such as its `-wal`.
pub(crate) fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Two paths to one archive lead to one file.
pub(crate) fn path(archive: &Path, suffix: &str) -> PathBuf {
    beside(archive.canonicalize().as_deref().unwrap_or(archive), suffix)
}

pub(crate) fn read<T: DeserializeOwned>(archive: &Path, suffix: &str) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path(archive, suffix)).ok()?).ok()
}

/// A failure stops nothing.
pub(crate) fn write(archive: &Path, suffix: &str, value: &impl Serialize) {
    let path = path(archive, suffix);
    let replace = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(&serde_json::to_vec(value)?)?;
        file.persist(&path).map(drop).map_err(io::Error::from)
    };
    // On a full disk there is no room for a second copy, but the first has the rest of its block.
    let overwrite = |_| -> io::Result<()> {
        let mut file = std::fs::OpenOptions::new().write(true).open(&path)?;
        let text = serde_json::to_string(value)?;
        let padding = " ".repeat((file.metadata()?.len() as usize).saturating_sub(text.len()));
        file.write_all((text + &padding).as_bytes())
    };
    if let Err(error) = replace().or_else(overwrite) {
        tracing::debug!("{}: cannot write: {error}", path.display());
    }
}
