//! Frees the space of deleted rows, and wipes their bytes. An interrupted wipe is finished later.
//!
//! `secure_delete` overwrites those bytes, but only in new versions of their pages. The old versions stay in the
//! database file and the WAL until a checkpoint truncates the WAL.

use std::time::Duration;

use rusqlite::Connection;

use super::error::Cause;
use super::open::BUSY_TIMEOUT;
use super::{Cached, Error, LOCK_TIMEOUT, Result, Store, beside, while_busy};
use crate::sys::disk::free_space;

/// A WAL of this size is larger than automatic checkpoints normally allow.
const LARGE_WAL_BYTES: u64 = 6 << 20;

/// How long `forget` waits for readers to finish.
const READER_TIMEOUT: Duration = Duration::from_secs(15);

/// The most pages that one transaction of a wipe merges or moves (8 MB), so that other writers get a turn.
const MAX_STEP_PAGES: u64 = 2048;
const MIN_STEP_PAGES: u64 = 4;

/// The free space that a step may use for each of its pages. The WAL takes the new page, the zeroed old one and the
/// pages that point at them.
const ROOM_PER_PAGE: u64 = 8 * 4096;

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
        while_busy(LOCK_TIMEOUT, || self.wipe_index())?;
        let mut tries = 0;
        while_busy(READER_TIMEOUT, || {
            tries += 1;
            if tries == 2 {
                tracing::warn!("waiting for another process to let go of {}", self.path.display());
            }
            self.wipe_pages()
        })
    }

    /// Finishes an interrupted wipe and truncates a large WAL. Gives up at once if the archive is busy.
    pub fn maintain_wal(&self) -> Result<()> {
        let is_large = self.wal_bytes() > LARGE_WAL_BYTES;
        self.unless_busy(|| {
            self.wipe_index()?;
            self.wipe_pages()?;
            if is_large { self.truncate_wal() } else { Ok(()) }
        })
    }

    pub(super) fn wal_bytes(&self) -> u64 {
        beside(&self.path, "-wal").metadata().map_or(0, |log| log.len())
    }

    /// Runs `work` without waiting for any lock. It is no error if that cuts it short.
    pub(super) fn unless_busy(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.run(|db| db.busy_timeout(Duration::ZERO))?;
        let result = work();
        self.run(|db| db.busy_timeout(BUSY_TIMEOUT))?;
        result.or_else(|error| if error.is_busy() { Ok(()) } else { Err(error) })
    }

    /// Whether deleted bytes have yet to be wiped.
    pub fn has_pending_wipe(&self) -> Result<bool> {
        self.run(|db| db.any("SELECT 1 FROM archive WHERE remains UNION ALL SELECT 1 FROM unwiped_segments", []))
    }

    /// The bytes of the WAL that no checkpoint has copied. A reader holds back all that was written since it began.
    pub fn wal_backlog_bytes(&self) -> Result<u64> {
        self.run(|db| {
            let sql = "PRAGMA wal_checkpoint(NOOP)";
            let (_, written, copied): (bool, i64, i64) = db.one(sql, [], |row| row.try_into())?;
            let page_size: u64 = db.one("PRAGMA page_size", [], |row| row.get(0))?;
            Ok(written.abs_diff(copied) * page_size)
        })
    }

    /// Returns how many pages the next transaction has room for. The checkpoint lets it reuse the WAL's space.
    pub(super) fn prepare_wipe_step(&self) -> Result<i64> {
        self.run(|db| db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)"))?;
        let pages = free_space(&self.path).map_or(MAX_STEP_PAGES, |free| free / ROOM_PER_PAGE);
        Ok(pages.clamp(MIN_STEP_PAGES, MAX_STEP_PAGES).cast_signed())
    }

    /// Shrinks the file by at most this many pages. Returns whether it had any free page.
    pub(super) fn free_pages(&self, most: i64) -> Result<bool> {
        // The pragma returns a row for each page that it frees.
        Ok(!self.run(|db| db.all(&format!("PRAGMA incremental_vacuum({most})"), [], |_| Ok(())))?.is_empty())
    }

    fn wipe_pages(&self) -> Result<()> {
        let remains: u8 = self.run(|db| db.one("SELECT remains FROM archive", [], |row| row.get(0)))?;
        if remains == PendingWipe::FreePagesAndWal as u8 {
            while self.free_pages(self.prepare_wipe_step()?)? {}
            self.run(|db| db.change("UPDATE archive SET remains = ?", [PendingWipe::Wal as u8]))?;
        }
        if remains > 0 {
            self.truncate_wal()?;
            self.run(|db| db.change("UPDATE archive SET remains = 0 WHERE remains = ?", [PendingWipe::Wal as u8]))?;
        }
        Ok(())
    }

    pub(super) fn truncate_wal(&self) -> Result<()> {
        // The pragma reports a blocking reader in its result row, not as an error.
        match self.run(|db| db.one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)))? {
            true => Err(Error::new(&self.path, Cause::LogInUse)),
            false => Ok(()),
        }
    }
}
