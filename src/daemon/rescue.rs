//! What the daemon does when its archive is deleted or replaced.

use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;

use crate::store::Store;

/// How often an idle daemon checks that its archive is still there.
pub(super) const CHECK_INTERVAL: Duration = Duration::from_secs(30);

/// If the archive's file is gone, saves the open copy and fails with a message that says where.
pub(super) fn rescue_if_replaced(store: &Store) -> Result<()> {
    if store.check_not_replaced().is_ok() {
        return Ok(());
    }
    let (archive, now) = (store.path(), Timestamp::now());
    let what = format!("{}: the file was deleted or replaced while it was in use", archive.display());
    // The deleted file keeps its space while it is open, so its own disk may have no room.
    let saved = store.rescue_into(archive.parent().unwrap_or(archive), now).or_else(|error| {
        tracing::warn!("{what}, and cannot be saved beside it: {error}");
        store.rescue_into(&std::env::temp_dir(), now)
    });
    match saved {
        Ok(copy) => bail!("{what}; its content is saved as {}, which `wakelog import` merges back", copy.display()),
        Err(error) => bail!("{what}, and its content could not be saved: {error}; go back to a backup"),
    }
}
