//! Opens archives, and creates new ones that only their owner can read.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::error::Cause;
use super::import::LOW_MEMORY_PRAGMAS;
use super::migrations::IfEmpty;
use super::{Error, Result, Store, beside, while_busy};
use crate::sys::sqlite::open_immutable;

pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// Syncs every commit to disk, so that no consumer sees a change that a power cut could undo.
const SYNCHRONOUS_FULL: &str = "PRAGMA synchronous = FULL";

impl Store {
    /// Opens the archive at `path`, making it first if there is none.
    pub fn create(path: &Path) -> Result<Self> {
        create_privately(path).map_err(|cause| Error::new(path, Cause::Io(cause)))?;
        Self::connect(path, IfEmpty::Initialize)
    }

    /// Opens an archive that exists, and brings its format up to date.
    pub fn open(path: &Path) -> Result<Self> {
        Self::connect(path, IfEmpty::Refuse)
    }

    fn connect(path: &Path, if_empty: IfEmpty) -> Result<Self> {
        if !path.try_exists().map_err(|cause| Error::new(path, Cause::Io(cause)))? {
            return Err(Error::new(path, Cause::Absent));
        }
        let opened = Self::prepare(
            path,
            if_empty,
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX),
        );
        match opened {
            // SQLite cannot create the `-wal` and `-shm` files beside a backup on a read-only disk.
            Err(error)
                if matches!(error.code(), Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen))
                    && !beside(path, "-wal").exists() =>
            {
                Self::prepare(path, if_empty, open_immutable(path)).map_err(|_| error)
            }
            opened => opened,
        }
    }

    fn prepare(path: &Path, if_empty: IfEmpty, db: rusqlite::Result<Connection>) -> Result<Self> {
        let store =
            Self { db: db.map_err(|cause| Error::sqlite(path, cause))?, path: path.to_owned(), inode: inode_at(path) };
        store.run(|db| {
            db.busy_timeout(BUSY_TIMEOUT)?;
            db.set_prepared_statement_cache_capacity(128);
            // Without this, SQLite replans a statement that could use a partial index at every call.
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            db.execute_batch(SYNCHRONOUS_FULL)?;
            db.execute_batch(LOW_MEMORY_PRAGMAS)
        })?;
        store.migrate(if_empty)?;
        Ok(store)
    }

    /// Fails if the file was deleted or replaced. SQLite would silently keep writing to the old one.
    pub(super) fn check_not_replaced(&self) -> Result<()> {
        if inode_at(&self.path) != self.inode {
            return Err(Error::new(&self.path, Cause::Replaced));
        }
        Ok(())
    }

    /// Retries because SQLite ignores the busy timeout when two processes switch to WAL at once.
    pub(super) fn use_wal(&self) -> Result<()> {
        while_busy(BUSY_TIMEOUT, || self.run(|db| db.pragma_update(None, "journal_mode", "WAL")))
    }
}

fn inode_at(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.ino())
}

fn create_privately(path: &Path) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    // Never open a file that exists: closing it would drop the locks that SQLite holds on it.
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
