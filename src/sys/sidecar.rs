//! Small files beside an archive, which one process writes for others to read. None holds durable data.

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

/// The path of a sidecar file. Links are resolved, so every path to an archive gives the same file.
pub(crate) fn path(archive: &Path, suffix: &str) -> PathBuf {
    beside(archive.canonicalize().as_deref().unwrap_or(archive), suffix)
}

pub(crate) fn read<T: DeserializeOwned>(archive: &Path, suffix: &str) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path(archive, suffix)).ok()?).ok()
}

pub(crate) fn remove(archive: &Path, suffix: &str) -> anyhow::Result<()> {
    let path = path(archive, suffix);
    match std::fs::remove_file(&path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            anyhow::bail!("{}: {error}; remove it yourself", path.display())
        }
        _ => Ok(()),
    }
}

/// Replaces a sidecar file with JSON. A failure is only logged.
pub(crate) fn write(archive: &Path, suffix: &str, value: &impl Serialize) {
    match serde_json::to_vec(value) {
        Ok(json) => write_bytes(archive, suffix, &json),
        Err(error) => tracing::debug!("{}: cannot write: {error}", path(archive, suffix).display()),
    }
}

/// The same, for any content that spaces may follow.
pub(crate) fn write_bytes(archive: &Path, suffix: &str, bytes: &[u8]) {
    let path = path(archive, suffix);
    let replace = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(bytes)?;
        file.persist(&path).map(drop).map_err(io::Error::from)
    };
    // A full disk has no room for a temporary file, but the existing file can still fill its last block.
    let overwrite = |_| -> io::Result<()> {
        let mut file = std::fs::OpenOptions::new().write(true).open(&path)?;
        let mut padded = bytes.to_vec();
        padded.resize(bytes.len().max(file.metadata()?.len() as usize), b' ');
        file.write_all(&padded)
    };
    if let Err(error) = replace().or_else(overwrite) {
        tracing::debug!("{}: cannot write: {error}", path.display());
    }
}
