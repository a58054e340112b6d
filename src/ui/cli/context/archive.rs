//! The ways in which a command opens the archive.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::Context;
use crate::daemon;
use crate::store::CommitWaiter;
use crate::store::Store;
use crate::sys::lock::Lock;
use crate::ui::cli::sync::sync_with_progress;

impl Context {
    /// Opens the archive for a command that reads it, after a sync unless a daemon sees to that.
    pub fn open(&self) -> anyhow::Result<Store> {
        let store = self.open_as_is()?;
        if !self.may_sync() {
            return Ok(store);
        }
        if !self.has_daemon() {
            match sync_with_progress(self, &store) {
                Ok(synced) if synced.report.damaged_lines > 0 => {
                    tracing::warn!("skipped some damaged lines; `wakelog status` says where")
                }
                Ok(_) => {}
                // What is stored can still be read, and a full disk is when that matters most.
                Err(error) => tracing::warn!("not synced: {error:#}"),
            }
        }
        if store.is_empty()? {
            self.explain_missing_roots(&self.sources(&[])?);
        }
        Ok(store)
    }

    /// Opens the archive without syncing it. One that is named by `--db` must exist.
    pub fn open_as_is(&self) -> anyhow::Result<Store> {
        Ok(if self.global.db.is_some() { Store::open(&self.database) } else { Store::create(&self.database) }?)
    }

    /// As `open`, with a bell that SIGINT and SIGTERM stop. To `follow` is to keep the archive
    /// current, and to take a signal as the proper way to end.
    pub fn open_with_waiter(&self, follow: bool) -> anyhow::Result<(Store, CommitWaiter)> {
        // Nothing has been printed yet, and a sync loses nothing wherever it ends.
        let ends_at_once = Arc::new(AtomicBool::new(true));
        if follow {
            for signal in [SIGINT, SIGTERM] {
                signal_hook::flag::register_conditional_shutdown(signal, 0, Arc::clone(&ends_at_once))?;
            }
        }
        let store = self.open()?;
        let watching = (follow && self.may_sync()).then(|| self.watch_config(&[])).transpose()?;
        let commits = daemon::follow(&self.database, watching)?;
        ends_at_once.store(false, Ordering::SeqCst);
        Ok((store, commits))
    }

    pub fn may_sync(&self) -> bool {
        !self.global.no_sync && self.global.db.is_none()
    }

    pub fn has_daemon(&self) -> bool {
        Lock::holder(&self.database, Lock::DAEMON).is_some()
    }
}
