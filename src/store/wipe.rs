//! Frees the space of deleted rows, and wipes their bytes. An interrupted wipe is finished later.
//!
//! `secure_delete` overwrites those bytes, but only in new versions of their pages. The old versions stay in the
//! database file and the WAL until a checkpoint truncates the WAL.

use std::time::Duration;

use rusqlite::Connection;

use super::error::Cause;
use super::open::BUSY_TIMEOUT;
use super::{Cached, Error, Result, Store, beside, while_busy};

/// A WAL of this size is larger than automatic checkpoints normally allow.
const LARGE_WAL_BYTES: u64 = 6 << 20;

/// How long `forget` waits for readers to finish.
const READER_TIMEOUT: Duration = Duration::from_secs(15);

/// Frees 8 MB in one transaction, so that moving pages needs little space and other writers get a turn.
const FREE_SOME_PAGES: &str = "PRAGMA incremental_vacuum(2048)";

/// What is left to do after a deletion. It is saved in the deleting transaction, so that it survives a kill.
#[derive(Clone, Copy)]
pub(super) enum PendingWipe {
    Wal = 1,
    FreePagesAndWal = 2,
}

impl PendingWipe {
    pub fn save(self, db: &Connection) -> rusqlite::Result<()> {
        db.change("UPDATE archive SET remains = max(remains, ?)", [self as u8]).map(drop)
    }
}

impl Store {
    /// Wipes deleted bytes and frees their space. Waits up to `READER_TIMEOUT` for readers to finish.
    pub fn wipe(&self) -> Result<()> {
        let mut tries = 0;
        while_busy(READER_TIMEOUT, || {
            tries += 1;
            if tries == 2 {
                tracing::warn!("waiting for another process to let go of {}", self.path.display());
            }
            self.wipe_once()
        })
    }

    /// Finishes an interrupted wipe and truncates a large WAL. Gives up at once if the archive is busy.
    pub fn maintain_wal(&self) -> Result<()> {
        self.run(|db| db.busy_timeout(Duration::ZERO))?;
        let is_large = beside(&self.path, "-wal").metadata().is_ok_and(|log| log.len() > LARGE_WAL_BYTES);
        let result = self.wipe_once().and_then(|()| if is_large { self.truncate_wal() } else { Ok(()) });
        self.run(|db| db.busy_timeout(BUSY_TIMEOUT))?;
        result.or_else(|error| if error.is_busy() { Ok(()) } else { Err(error) })
    }

    fn wipe_once(&self) -> Result<()> {
        let remains: u8 = self.run(|db| db.one("SELECT remains FROM archive", [], |row| row.get(0)))?;
        if remains == PendingWipe::FreePagesAndWal as u8 {
            // The pragma returns a row for each page that it frees.
            while !self.run(|db| db.all(FREE_SOME_PAGES, [], |_| Ok(())))?.is_empty() {}
            self.run(|db| db.change("UPDATE archive SET remains = ?", [PendingWipe::Wal as u8]))?;
        }
        if remains > 0 {
            self.truncate_wal()?;
            self.run(|db| db.change("UPDATE archive SET remains = 0 WHERE remains = ?", [PendingWipe::Wal as u8]))?;
        }
        Ok(())
    }

    fn truncate_wal(&self) -> Result<()> {
        // The pragma reports a blocking reader in its result row, not as an error.
        match self.run(|db| db.one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)))? {
            true => Err(Error::new(&self.path, Cause::LogInUse)),
            false => Ok(()),
        }
    }
}
