//! Returns unused memory to the operating system, so that an idle daemon stays small.

use rusqlite::Connection;

use super::{Result, Store};

impl Store {
    /// Frees SQLite's page cache after a burst of work.
    pub fn release_memory(&self) -> Result<()> {
        self.run(Connection::release_memory)?;
        // glibc returns freed memory only from the top of the heap, unless `malloc_trim` is called.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        #[expect(unsafe_code, reason = "malloc_trim takes no pointer, and any thread may call it")]
        unsafe {
            nix::libc::malloc_trim(0);
        }
        Ok(())
    }
}
