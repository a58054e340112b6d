//! How much memory a connection keeps: little, except during an import.

use rusqlite::Connection;

use super::{Result, Store};

const USUAL_CACHE_KIB: i32 = 2 << 10;

/// Enough for all that one transaction of an import changes. With less, SQLite writes pages to the
/// log early, writes them again when they change, and reads the log back to mend its checksums.
const IMPORT_CACHE_KIB: i32 = 20 << 10;

impl Store {
    pub fn widen_cache(&self) -> Result<()> {
        self.run(|db| db.pragma_update(None, "cache_size", -IMPORT_CACHE_KIB))
    }

    pub(super) fn narrow_cache(&self) -> Result<()> {
        self.run(|db| db.pragma_update(None, "cache_size", -USUAL_CACHE_KIB))
    }

    /// Gives back the cache, which a burst of work has filled with pages that nobody will ask for.
    pub fn release_memory(&self) -> Result<()> {
        self.narrow_cache()?;
        self.run(Connection::release_memory)?;
        // glibc keeps freed memory that lies below any that is still in use, unless it is asked.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        #[expect(unsafe_code, reason = "malloc_trim takes no pointer, and any thread may call it")]
        unsafe {
            nix::libc::malloc_trim(0);
        }
        Ok(())
    }
}
