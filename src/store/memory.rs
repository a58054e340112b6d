//! Returns unused memory to the operating system, so that an idle daemon stays small.

use rusqlite::Connection;

use super::{Result, Store};

impl Store {
    /// Frees SQLite's page cache after a burst of work.
    pub fn release_memory(&self) -> Result<()> {
        self.run(Connection::release_memory)?;
        crate::sys::memory::trim_heap();
        Ok(())
    }
}
