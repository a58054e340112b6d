//! Opening an archive, and making a new one that only its owner can read.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::error::Cause;
use super::import::LIGHT;
use super::migrations::Blank;
use super::{Error, Result, Store, beside, while_busy};
use crate::sys::sqlite::open_immutable;

pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// So that no consumer sees what a power cut could take back.
const DURABLE: &str = "PRAGMA synchronous = FULL";

impl Store {
    /// Opens the archive at `path`, making it first if there is none.
    pub fn create(path: &Path) -> Result<Self> {
        create_privately(path).map_err(|cause| Error::new(path, Cause::Io(cause)))?;
        Self::connect(path, Blank::Begin)
    }

    /// Opens an archive that exists, and brings its format up to date.
    pub fn open(path: &Path) -> Result<Self> {
        Self::connect(path, Blank::Refuse)
    }

    fn connect(path: &Path, blank: Blank) -> Result<Self> {
        if !path.try_exists().map_err(|cause| Error::new(path, Cause::Io(cause)))? {
            return Err(Error::new(path, Cause::Absent));
        }
        let opened = Self::prepare(
            path,
            blank,
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX),
        );
        match opened {
            // A backup on a read-only disk has no room beside it for the files of the log.
            Err(error)
                if matches!(error.code(), Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen))
                    && !beside(path, "-wal").exists() =>
            {
                Self::prepare(path, blank, open_immutable(path)).map_err(|_| error)
            }
            opened => opened,
        }
    }

    fn prepare(path: &Path, blank: Blank, db: rusqlite::Result<Connection>) -> Result<Self> {
        let store =
            Self { db: db.map_err(|cause| Error::sqlite(path, cause))?, path: path.to_owned(), inode: inode_at(path) };
        store.run(|db| {
            db.busy_timeout(BUSY_TIMEOUT)?;
            db.set_prepared_statement_cache_capacity(128);
            // Otherwise a statement that could use a partial index is planned again at every call.
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            db.execute_batch(DURABLE)?;
            db.execute_batch(LIGHT)
        })?;
        store.migrate(blank)?;
        Ok(store)
    }

    /// SQLite would go on writing to a deleted file without a word.
    pub(super) fn check_in_place(&self) -> Result<()> {
        if inode_at(&self.path) != self.inode {
            return Err(Error::new(&self.path, Cause::Replaced));
        }
        Ok(())
    }

    /// Of two processes that switch to WAL at once, one is refused without the busy timeout.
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
