//! Opens archives, and creates new ones that only their owner can read.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use rusqlite::backup::Backup;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::error::Cause;
use super::import::LOW_MEMORY_PRAGMAS;
use super::migrations::IfEmpty;
use super::{Error, Result, Store, beside, while_busy};
use crate::sys::sqlite::{open_immutable, open_with_read_only_shm};

pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// Syncs every commit to disk, so that no consumer sees a change that a power cut could undo. On macOS, only
/// `fullfsync` flushes the drive's own cache.
const SYNCHRONOUS_FULL: &str = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON";

/// Overwrites whatever is deleted, replaced or moved. `forget` could not find those copies later.
const SECURE_DELETE: &str = "PRAGMA secure_delete = ON";

impl Store {
    /// Opens the archive at `path`, making it first if there is none. Call [`upgrade`](Self::upgrade) before writing.
    pub fn create(path: &Path) -> Result<Self> {
        create_privately(path).map_err(|cause| Error::new(path, Cause::Io(cause)))?;
        Self::connect(path, BUSY_TIMEOUT, |store| store.adopt_format(IfEmpty::Initialize))
    }

    /// Opens an archive that exists. Call [`upgrade`](Self::upgrade) before writing.
    pub fn open(path: &Path) -> Result<Self> {
        Self::connect(path, BUSY_TIMEOUT, |store| store.adopt_format(IfEmpty::Refuse))
    }

    /// Opens an archive that exists, and never changes it.
    ///
    /// The file is still opened for writing, because a read-only connection leaves `-wal` and `-shm` files behind.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_within(path, BUSY_TIMEOUT)
    }

    /// Like [`read`](Self::read), but a statement fails at once if another process has locked readers out.
    pub fn read_without_waiting(path: &Path) -> Result<Self> {
        Self::read_within(path, Duration::ZERO)
    }

    fn read_within(path: &Path, timeout: Duration) -> Result<Self> {
        let has_wal = beside(path, "-wal").metadata().is_ok_and(|wal| wal.len() > 0);
        let set_up = |store: &Self| {
            // The last connection to close would copy the WAL into the database.
            store.run(|db| db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_wal))?;
            store.adopt_format(IfEmpty::Refuse)?;
            store.refuse_writes()
        };
        match Self::connect(path, timeout, set_up) {
            // A full disk has no room for the 32 kB of the `-shm` file. The attempt has left that file empty.
            Err(error) if matches!(error.code(), Some(ErrorCode::SystemIoFailure | ErrorCode::DiskFull)) => {
                Self::prepare(path, open_with_read_only_shm(path), timeout, set_up).map_err(|_| error)
            }
            opened => opened,
        }
    }

    /// A connection to the same rows, for another thread. An extract is copied.
    pub fn another_reader(&self) -> Result<Self> {
        if !self.is_extract {
            return Self::read(&self.path);
        }
        let copy = Connection::open_in_memory().and_then(|mut copy| {
            Backup::new(&self.db, &mut copy)?.step(-1)?;
            Ok(copy)
        });
        Ok(Self { is_extract: true, ..Self::prepare(&self.path, copy, BUSY_TIMEOUT, |_| Ok(()))? })
    }

    /// An empty archive in memory, which is read in place of one that does not exist yet at `path`.
    pub fn empty(path: &Path) -> Result<Self> {
        Self::in_memory(path).and_then(|store| store.refuse_writes().map(|()| store))
    }

    pub(super) fn in_memory(path: &Path) -> Result<Self> {
        Self::prepare(path, Connection::open_in_memory(), BUSY_TIMEOUT, |store| store.adopt_format(IfEmpty::Initialize))
    }

    /// Opens an archive with its tables as they are stored, whatever its format.
    pub(super) fn connect_for_migration(path: &Path) -> Result<Self> {
        Self::connect(path, BUSY_TIMEOUT, |_| Ok(()))
    }

    fn connect(path: &Path, timeout: Duration, set_up: impl Fn(&Self) -> Result<()>) -> Result<Self> {
        if !path.try_exists().map_err(|cause| Error::new(path, Cause::Io(cause)))? {
            return Err(Error::new(path, Cause::Absent));
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        match Self::prepare(path, Connection::open_with_flags(path, flags), timeout, &set_up) {
            // SQLite cannot create the `-wal` and `-shm` files beside a backup on a read-only disk.
            Err(error)
                if matches!(error.code(), Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen))
                    && !beside(path, "-wal").exists() =>
            {
                Self::prepare(path, open_immutable(path), timeout, &set_up).map_err(|_| error)
            }
            opened => opened,
        }
    }

    fn prepare(
        path: &Path,
        db: rusqlite::Result<Connection>,
        timeout: Duration,
        set_up: impl Fn(&Self) -> Result<()>,
    ) -> Result<Self> {
        let db = db.map_err(|cause| Error::sqlite(path, cause))?;
        let store = Self {
            db,
            path: path.to_owned(),
            inode: inode_at(path),
            has_temporary_views: false.into(),
            is_extract: false,
        };
        store.run(|db| {
            db.busy_timeout(timeout)?;
            db.set_prepared_statement_cache_capacity(128);
            // Without this, SQLite replans a statement that could use a partial index at every call.
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            [SYNCHRONOUS_FULL, SECURE_DELETE, LOW_MEMORY_PRAGMAS].into_iter().try_for_each(|sql| db.execute_batch(sql))
        })?;
        set_up(&store)?;
        Ok(store)
    }

    fn refuse_writes(&self) -> Result<()> {
        self.run(|db| db.pragma_update(None, "query_only", true))
    }

    /// Fails if the file was deleted or replaced. SQLite would silently keep writing to the old one.
    pub fn check_not_replaced(&self) -> Result<()> {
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
