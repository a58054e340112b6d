//! Opening SQLite files, for both the archive and agents' own databases.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

/// Opens a database that nobody is writing to, without creating `-wal` and `-shm` beside it.
pub(crate) fn open_immutable(path: &Path) -> rusqlite::Result<Connection> {
    open_read_only(path, "immutable=1")
}

/// `parameters` is the query of the file's URI.
pub(crate) fn open_read_only(path: &Path, parameters: &str) -> rusqlite::Result<Connection> {
    let escaped: String = path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    Connection::open_with_flags(
        format!("file:{escaped}?{parameters}"),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )
}

/// Opens a database in WAL mode without writing to its `-shm` file, which must exist. SQLite then indexes the WAL
/// in memory, and still takes its locks.
pub(crate) fn open_with_read_only_shm(path: &Path) -> rusqlite::Result<Connection> {
    open_read_only(path, "readonly_shm=1")
}
