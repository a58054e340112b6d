//! Reads an agent's own live SQLite database without disturbing it.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::input::stamp_of;
use super::roots::Transcript;
use crate::store::open_immutable;
use crate::sys::sidecar::beside;

/// The database whose write-ahead log this is.
pub(super) fn database_of_log(path: &Path) -> Option<&Path> {
    path.as_os_str().as_bytes().strip_suffix(b"-wal").map(|database| Path::new(OsStr::from_bytes(database)))
}

/// Runs `read` on one state of the database.
pub(super) fn read_database<T>(
    database: &Transcript,
    read: impl FnOnce(&Connection) -> rusqlite::Result<T>,
) -> io::Result<T> {
    let path = &database.file.path;
    let in_use = || ["-wal", "-journal"].iter().any(|suffix| beside(path, suffix).exists());
    if in_use() {
        let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(io::Error::other)?;
        return db.unchecked_transaction().and_then(|snapshot| read(&snapshot)).map_err(io::Error::other);
    }
    // A read-only open of an idle database would leave `-wal` and `-shm` beside it. An immutable one
    // takes no locks, so what it read counts only if nobody wrote meanwhile.
    let stamp = || path.metadata().map(|file| stamp_of(database, &file));
    let before = stamp()?;
    let value = open_immutable(path).and_then(|db| read(&db)).map_err(io::Error::other)?;
    if stamp()? != before {
        return Err(io::Error::other("it was written to while it was being read"));
    }
    Ok(value)
}
