//! The `machines` table.

use rusqlite::{Connection, params};

use super::{Cached, Result, Writer};

/// The id of whichever machine the archive is on.
pub(super) const LOCAL_MACHINE: i64 = 1;

impl Writer<'_> {
    /// Makes this archive stand for the machine whose own archive has this id.
    pub(super) fn set_local_machine(&self, archive: &str) -> Result<()> {
        self.change("UPDATE machines SET archive = ? WHERE id = ?", params![archive, LOCAL_MACHINE])
    }
}

/// Returns this machine's name, and saves it. It changes if the machine is renamed or the archive is moved.
pub(super) fn update_local_name(db: &Connection) -> rusqlite::Result<Option<String>> {
    let name = nix::unistd::gethostname().ok().map(|name| name.to_string_lossy().into_owned());
    db.change("UPDATE machines SET name = ?1 WHERE id = ?2 AND name IS NOT ?1", params![name, LOCAL_MACHINE])?;
    Ok(name)
}
