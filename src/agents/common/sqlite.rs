//! Opens an agent's live SQLite database without disturbing it.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};

use crate::model::{Container, Digest, Part, Snapshot};
use crate::sys::sidecar::beside;
use crate::sys::sqlite::open_immutable;

/// One kind of database, defined by the two queries that read it.
#[derive(Clone, Copy)]
pub(crate) struct Database {
    /// See `Snapshot::parts`. The path is that of the database.
    pub parts: fn(&Path, &Connection) -> rusqlite::Result<Vec<Part>>,
    /// See `Snapshot::export`.
    pub export: fn(&Part, &Connection) -> rusqlite::Result<Vec<u8>>,
}

impl Container for Database {
    fn has_wal(&self) -> bool {
        true
    }

    fn extend_stamp(&self, file: &Path, stamp: Digest) -> Digest {
        and_wal(file, stamp)
    }

    fn open(&self, file: &Path) -> io::Result<Box<dyn Snapshot>> {
        let is_in_use = ["-wal", "-journal"].iter().any(|suffix| beside(file, suffix).exists());
        // A read-only open of an idle database would leave `-wal` and `-shm` beside it.
        let (unlocked_stamp, connection) =
            if is_in_use { (None, begin_read(file)) } else { (Some(stamp(file)?), open_immutable(file)) };
        let connection = connection.map_err(io::Error::other)?;
        Ok(Box::new(OpenDatabase { queries: *self, path: file.to_owned(), connection, unlocked_stamp }))
    }
}

struct OpenDatabase {
    queries: Database,
    path: PathBuf,
    connection: Connection,
    /// The file's stamp before an immutable open. Such a connection takes no locks, so a result is
    /// valid only if the stamp is still the same.
    unlocked_stamp: Option<Digest>,
}

impl OpenDatabase {
    fn checked<T>(&self, result: rusqlite::Result<T>) -> io::Result<T> {
        let value = result.map_err(io::Error::other)?;
        match self.unlocked_stamp {
            Some(before) if stamp(&self.path)? != before => {
                Err(io::Error::other("it was written to while it was being read"))
            }
            _ => Ok(value),
        }
    }
}

impl Snapshot for OpenDatabase {
    fn parts(&self) -> io::Result<Vec<Part>> {
        self.checked((self.queries.parts)(&self.path, &self.connection))
    }

    fn export(&self, part: &Part) -> io::Result<Vec<u8>> {
        self.checked((self.queries.export)(part, &self.connection))
    }
}

/// Opens a read transaction that lasts until the connection is closed.
fn begin_read(file: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.execute_batch("BEGIN").map(|()| connection)
}

fn stamp(path: &Path) -> io::Result<Digest> {
    let file = path.metadata()?;
    let numbers = [file.size().cast_signed(), file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    Ok(and_wal(path, numbers.into_iter().fold(Digest(file.ino()), Digest::and_number)))
}

/// A commit changes only the `-wal` file. Its ctime is left out, since our own reads can change that.
fn and_wal(database: &Path, stamp: Digest) -> Digest {
    let wal = beside(database, "-wal").metadata().ok().filter(|wal| wal.size() > 0);
    wal.iter().flat_map(|wal| [wal.size().cast_signed(), wal.mtime(), wal.mtime_nsec()]).fold(stamp, Digest::and_number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_without_locks_fails_if_the_database_was_written_to() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("agent.db");
        let execute = |sql| Connection::open(&file).unwrap().execute_batch(sql).unwrap();
        execute("CREATE TABLE one (x)");
        let database = Database { parts: |_, _| Ok(Vec::new()), export: |_, _| Ok(Vec::new()) };

        let snapshot = database.open(&file).unwrap();
        assert!(snapshot.parts().is_ok());
        execute("CREATE TABLE two (x)");
        assert!(snapshot.parts().is_err());
    }
}
