//! Rebuilding a damaged archive.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::App;
use super::backup::is_same_file;
use super::sync::Progress;
use crate::archive::{Repaired, repair};
use crate::sys::lock::Lock;
use crate::sys::signals::{RESCAN, on_signals};

impl App {
    /// Replaces the archive with one built from what it still holds, from `backup`, and from the agents' files.
    pub fn repair(&self, backup: Option<&Path>, progress: Progress) -> Result<Repaired> {
        let backup = backup.map(|file| self.config.absolute(file)).transpose()?;
        let shown = self.config.database.display();
        ensure!(
            self.config.database.exists(),
            "{shown}: there is no archive here; copy a backup to this path, or run `wakelog import BACKUP`"
        );
        let archive = self.config.database.canonicalize()?;
        ensure!(
            !backup.as_ref().is_some_and(|file| is_same_file(file, &archive)),
            "{shown}: --from names the archive itself"
        );
        // The daemon's lock keeps out a daemon and the syncs of readers. Others then send this process its signal.
        on_signals(&[RESCAN], |_| {})?;
        let _lock =
            Lock::take(&archive, Lock::DAEMON, "a daemon or another repair").context("run `wakelog stop` first")?;
        repair(&archive, backup.as_deref(), &self.config.sources()?, self.config.may_sync(), progress)
    }
}
