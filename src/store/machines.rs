//! The `machines` table. Machine 1 is the one that the archive is on.

use rusqlite::Connection;

use super::Cached;

/// Returns this machine's name, and saves it. It changes if the machine is renamed or the archive is moved.
pub(super) fn update_local_name(db: &Connection) -> rusqlite::Result<Option<String>> {
    let name = nix::unistd::gethostname().ok().map(|name| name.to_string_lossy().into_owned());
    db.change("UPDATE machines SET name = ?1 WHERE id = 1 AND name IS NOT ?1", [&name])?;
    Ok(name)
}
