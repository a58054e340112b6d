//! Rewrites a format 1 archive once. That lets it shrink in place later, and drops the deleted bytes that format 1
//! left in its pages.

use std::path::Path;
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, bounded};

use super::Progress;
use crate::store::wipe::PendingWipe;
use crate::store::{Result, Store};
use crate::sys::disk::free_space;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// `VACUUM` reports no progress, so that is estimated from the space that its two copies take.
pub(super) fn enable_incremental_vacuum(store: &Store, progress: Progress) -> Result<()> {
    let (path, expected) = (store.path(), 2 * store.database_bytes()?);
    let (free_before, mut used) = (free_space(path).unwrap_or(0), 0);
    std::thread::scope(|threads| {
        let (running, ended) = bounded::<()>(0);
        let thread = threads.spawn(move || {
            let _running = running;
            vacuum(path)
        });
        while ended.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            used = free_before.saturating_sub(free_space(path).unwrap_or(free_before)).clamp(used, expected);
            progress(used as f64 / expected as f64);
        }
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn vacuum(path: &Path) -> Result<()> {
    // The system's temporary folder may be small, or less private than the archive's.
    let file = path.canonicalize().unwrap_or_default();
    let folder = file.parent().and_then(Path::to_str).unwrap_or_default();
    Store::connect_for_migration(path)?.run(|db| {
        db.pragma_update(None, "temp_store_directory", folder)?;
        let outcome = db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM");
        // The setting applies to the whole process.
        db.pragma_update(None, "temp_store_directory", "")?;
        outcome.and_then(|()| PendingWipe::Wal.save(db))
    })
}
