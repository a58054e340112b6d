//! Copies a whole archive, page by page, while others write to it.

use std::path::Path;

use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};

use super::{Cached, Error, Result, Store};

const PAGES_PER_STEP: i32 = 2048;

impl Store {
    /// Writes the archive to an empty file, which is not synced. `progress` gets the number of bytes left.
    pub fn copy_to(&self, file: &Path, progress: &mut dyn FnMut(u64)) -> Result<()> {
        let in_copy = |cause| Error::sqlite(file, cause);
        let open = || {
            let db = Connection::open(file)?;
            db.execute_batch("PRAGMA synchronous = OFF").map(|()| db)
        };
        // Without a snapshot, SQLite starts the copy again after each commit by another process.
        let (free_pages, is_incremental): (u64, bool) = self.snapshot(|| {
            let sql = "SELECT page_size, freelist_count, auto_vacuum FROM pragma_page_size, pragma_freelist_count, pragma_auto_vacuum";
            let (page_size, free_pages, is_incremental): (u64, _, _) = self.run(|db| db.one(sql, [], |row| row.try_into()))?;
            let mut copy = open().map_err(in_copy)?;
            copy.pragma_update(None, "journal_mode", "OFF").map_err(in_copy)?;
            let backup = Backup::new(&self.db, &mut copy).map_err(in_copy)?;
            while backup.step(PAGES_PER_STEP).map_err(in_copy)? != StepResult::Done {
                progress(u64::from(backup.progress().remaining.unsigned_abs()) * page_size);
            }
            Ok::<_, Error>((free_pages, is_incremental))
        })?;
        if free_pages > 0 {
            let sql = if is_incremental { "PRAGMA incremental_vacuum" } else { "VACUUM" };
            open().and_then(|copy| copy.all(sql, [], |_| Ok(()))).map_err(in_copy)?;
        }
        Ok(())
    }

    pub fn session_count(&self) -> Result<u64> {
        self.run(|db| db.one("SELECT count(*) FROM session_rows WHERE visible", [], |row| row.get(0)))
    }

    /// Closes the archive so that its one file holds all of it.
    pub fn close(self) -> Result<()> {
        self.truncate_wal()
    }
}
