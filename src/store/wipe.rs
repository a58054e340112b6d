//! Makes sure that deleted bytes are gone from the file and its log, however long that has to wait.

use std::time::Duration;

use rusqlite::Connection;

use super::error::Cause;
use super::open::BUSY_TIMEOUT;
use super::{Cached, Error, Result, Store, beside, while_busy};

/// More than the log reaches between two of SQLite's own checkpoints.
const LARGE_LOG: u64 = 6 << 20;

/// How long `forget` waits for readers to finish.
const PATIENCE: Duration = Duration::from_secs(15);

/// Where deleted bytes may still lie. It is saved with the deletion, so that a kill cannot lose it.
#[derive(Clone, Copy)]
pub(super) enum PendingWipe {
    InLog = 1,
    InFreePages = 2,
}

impl PendingWipe {
    pub fn note(self, db: &Connection) -> rusqlite::Result<()> {
        db.change("UPDATE archive SET remains = max(remains, ?)", [self as u8]).map(drop)
    }
}

impl Store {
    /// Wipes what was deleted and gives its space back, waiting a while for readers to finish.
    pub fn wipe(&self) -> Result<()> {
        let mut tries = 0;
        while_busy(PATIENCE, || {
            tries += 1;
            if tries == 2 {
                tracing::warn!("waiting for another process to let go of {}", self.path.display());
            }
            self.wipe_once()
        })
    }

    /// Finishes a wipe that was cut short, and empties a large log, unless that means waiting.
    pub fn maintain_wal(&self) -> Result<()> {
        self.run(|db| db.busy_timeout(Duration::ZERO))?;
        let is_large = beside(&self.path, "-wal").metadata().is_ok_and(|log| log.len() > LARGE_LOG);
        let tidied = self.wipe_once().and_then(|()| if is_large { self.empty_log() } else { Ok(()) });
        self.run(|db| db.busy_timeout(BUSY_TIMEOUT))?;
        tidied.or_else(|error| if error.is_busy() { Ok(()) } else { Err(error) })
    }

    fn wipe_once(&self) -> Result<()> {
        let remains: u8 = self.run(|db| db.one("SELECT remains FROM archive", [], |row| row.get(0)))?;
        if remains == PendingWipe::InFreePages as u8 {
            self.run(|db| db.execute_batch("VACUUM"))?;
            self.run(|db| db.change("UPDATE archive SET remains = ?", [PendingWipe::InLog as u8]))?;
        }
        if remains > 0 {
            self.empty_log()?;
            self.run(|db| db.change("UPDATE archive SET remains = 0 WHERE remains = ?", [PendingWipe::InLog as u8]))?;
        }
        Ok(())
    }

    fn empty_log(&self) -> Result<()> {
        // It reports that a reader stood in its way in its row, not as an error.
        match self.run(|db| db.one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)))? {
            true => Err(Error::new(&self.path, Cause::LogInUse)),
            false => Ok(()),
        }
    }
}
