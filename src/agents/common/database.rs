//! Opens an agent's live SQLite database without disturbing it.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use crate::model::{Container, Digest, ExportEnd, Part, Snapshot};
use crate::sys::sidecar::beside;
use crate::sys::sqlite::{open_immutable, open_read_only};
use crate::sys::stall;

/// How long to wait while the agent holds a lock: 500 times 10 ms.
const LOCK_RETRIES: i32 = 500;
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// How many of SQLite's instructions run between two reports of progress.
const PROGRESS_INSTRUCTIONS: i32 = 200;

/// One kind of database, defined by the queries that read it.
#[derive(Clone, Copy)]
pub(crate) struct Database {
    /// Whether it has the tables that the others read.
    pub is_known: fn(&Connection) -> rusqlite::Result<bool>,
    /// See `Snapshot::parts`. The path is that of the database.
    pub parts: PartsQuery,
    /// See `Snapshot::export`.
    pub export: fn(&Part, &Connection) -> rusqlite::Result<Vec<u8>>,
    /// See `Snapshot::export_end`. It is needed wherever an export can reach megabytes.
    pub export_end: Option<ExportEndQuery>,
}

/// A database that is too large to list at every write.
pub(crate) struct LargeDatabase {
    pub database: Database,
    /// See `Snapshot::recent_parts`.
    pub recent_parts: PartsQuery,
}

type PartsQuery = fn(&Path, &Connection) -> rusqlite::Result<Vec<Part>>;
type ExportEndQuery = fn(&Part, &[u8], &Connection) -> rusqlite::Result<Option<ExportEnd>>;

impl Container for Database {
    fn has_wal(&self) -> bool {
        true
    }

    fn extend_stamp(&self, file: &Path, stamp: Digest) -> Digest {
        and_wal(file, stamp)
    }

    fn open(&self, file: &Path) -> io::Result<Box<dyn Snapshot>> {
        self.open_with(file, self.parts)
    }
}

impl Container for LargeDatabase {
    fn has_wal(&self) -> bool {
        true
    }

    fn extend_stamp(&self, file: &Path, stamp: Digest) -> Digest {
        and_wal(file, stamp)
    }

    fn lists_recent(&self) -> bool {
        true
    }

    fn open(&self, file: &Path) -> io::Result<Box<dyn Snapshot>> {
        self.database.open_with(file, self.recent_parts)
    }
}

impl Database {
    fn open_with(&self, file: &Path, recent_parts: PartsQuery) -> io::Result<Box<dyn Snapshot>> {
        let has = |suffix| beside(file, suffix).exists();
        // A plain read-only open would create `-wal` and `-shm`, and would rebuild a `-shm` whose owner's
        // lock it cannot see, as across a container's bind mount.
        let (unlocked_stamp, connection) = match has("-wal") {
            true if has("-shm") => (None, open_read_only(file, "readonly_shm=1")),
            true => (Some(stamp(file)?), open_without_shm(file)),
            false if has("-journal") => (None, open_read_only(file, "readonly_shm=1")),
            false => (Some(stamp(file)?), open_immutable(file)),
        };
        let connection = connection.and_then(reporting_progress).map_err(io::Error::other)?;
        Ok(Box::new(OpenDatabase { queries: *self, recent_parts, path: file.to_owned(), connection, unlocked_stamp }))
    }
}

struct OpenDatabase {
    queries: Database,
    recent_parts: PartsQuery,
    path: PathBuf,
    connection: Connection,
    /// The file's stamp before it was opened without locks. A result is then valid only if the stamp
    /// is still the same.
    unlocked_stamp: Option<Digest>,
}

impl OpenDatabase {
    /// Each read has its own transaction, so that a long import never holds up the agent's writes or checkpoints.
    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> io::Result<T> {
        let result = self.connection.unchecked_transaction().and_then(|transaction| query(&transaction));
        let value = result.map_err(io::Error::other)?;
        match self.unlocked_stamp {
            Some(before) if stamp(&self.path)? != before => {
                Err(io::Error::other("it was written to while it was being read"))
            }
            _ => Ok(value),
        }
    }

    fn list(&self, query: PartsQuery) -> io::Result<Option<Vec<Part>>> {
        self.read(|database| {
            if (self.queries.is_known)(database)? {
                return query(&self.path, database).map(Some);
            }
            let has_tables = database.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?;
            Ok((!has_tables).then(Vec::new))
        })
    }
}

impl Snapshot for OpenDatabase {
    fn parts(&self) -> io::Result<Option<Vec<Part>>> {
        self.list(self.queries.parts)
    }

    fn recent_parts(&self) -> io::Result<Option<Vec<Part>>> {
        self.list(self.recent_parts)
    }

    fn export(&self, part: &Part) -> io::Result<Vec<u8>> {
        self.read(|database| (self.queries.export)(part, database))
    }

    fn export_end(&self, part: &Part, stored: &[u8]) -> io::Result<Option<ExportEnd>> {
        self.queries.export_end.map_or(Ok(None), |query| self.read(|database| query(part, stored, database)))
    }
}

/// In exclusive mode SQLite keeps the index of the WAL in memory. The `unix-none` VFS only pretends to
/// take the lock, so closing must not checkpoint, which would delete the WAL.
fn open_without_shm(file: &Path) -> rusqlite::Result<Connection> {
    let connection = open_read_only(file, "vfs=unix-none")?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE").map(|()| connection)
}

/// Keeps a long query, or a wait for the agent's lock, from looking like a mount that hangs.
fn reporting_progress(mut connection: Connection) -> rusqlite::Result<Connection> {
    let is_cancelled = || {
        stall::progress();
        false
    };
    connection.progress_handler(PROGRESS_INSTRUCTIONS, Some(is_cancelled))?;
    connection.busy_handler(Some(|retries| {
        stall::progress();
        std::thread::sleep(LOCK_RETRY_INTERVAL);
        retries < LOCK_RETRIES
    }))?;
    Ok(connection)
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
        let database = Database {
            is_known: |_| Ok(true),
            parts: |_, _| Ok(Vec::new()),
            export: |_, _| Ok(Vec::new()),
            export_end: None,
        };

        let snapshot = database.open(&file).unwrap();
        assert!(snapshot.parts().is_ok());
        execute("CREATE TABLE two (x)");
        assert!(snapshot.parts().is_err());
    }
}
