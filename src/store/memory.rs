//! Keeps a process that runs all day small.

use rusqlite::Connection;

use super::{Result, Store};

impl Store {
    /// Gives back the cache, which a burst of work has filled with pages that nobody will ask for.
    pub fn release_memory(&self) -> Result<()> {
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
