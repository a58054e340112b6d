//! Backups: on request, and each day by the daemon.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::App;
use super::sync::Progress;
use crate::archive::{back_up, check_backup};
use crate::daemon::BackgroundTask;
use crate::model::serialize_path;
use crate::store::{CommitWaiter, Filter, Store, Wake};
use crate::sys::lock::Lock;
use crate::sys::scratch::{Scratch, install, while_flushing};
use crate::sys::sidecar::beside;

/// How often the daemon checks whether today's backup exists.
const CHECK_INTERVAL: Duration = Duration::from_secs(3600);

#[derive(Serialize)]
pub(crate) struct BackedUp {
    #[serde(serialize_with = "serialize_path")]
    pub path: PathBuf,
    pub sessions: u64,
    pub bytes: u64,
}

impl App {
    /// Writes the archive, or the sessions that `filter` selects, to a file that appears only once it is whole.
    pub fn back_up(
        &self,
        file: &Path,
        may_replace: bool,
        filter: Option<&Filter>,
        progress: Progress,
    ) -> Result<BackedUp> {
        let (path, archive) = (self.config.absolute(file)?, &self.config.database);
        let shown = path.display();
        ensure!(!path.is_dir(), "{shown}: this is a folder; name a file in it");
        ensure!(path.parent().is_some_and(Path::is_dir), "{shown}: its folder does not exist; create that first");
        ensure!(!is_same_file(&path, archive), "{shown}: this is the archive itself; name another file");
        ensure!(may_replace || path.symlink_metadata().is_err(), "{shown}: this file exists; replace it with --force");
        ensure!(path.is_file() || !path.exists(), "{shown}: this is not a regular file; use `-` to write to a pipe");
        ensure!(Lock::holder(&path, Lock::DAEMON).is_none(), "{shown}: a daemon uses this archive; name another file");

        let scratch = Scratch::beside(&path)?;
        let copy = scratch.file()?;
        let sessions = while_flushing(&copy, || back_up(archive, &copy, filter, &self.config.sources()?, progress))?;
        if path.exists() {
            // A whole copy has any damage that the archive has, and the file that it would replace may be sound.
            check_backup(&copy).with_context(|| format!("{shown}: not replaced"))?;
        }
        let bytes = copy.metadata()?.len();
        // SQLite would apply the log of the file that is replaced to the new one.
        for suffix in ["-wal", "-shm"] {
            let _ = fs::remove_file(beside(&path, suffix));
        }
        install(copy, &path, may_replace).with_context(|| format!("{shown}: cannot write the backup"))?;
        Ok(BackedUp { path, sessions, bytes })
    }

    /// Like [`back_up`](Self::back_up). The copy is built beside the archive, because SQLite cannot write to a pipe.
    pub fn stream_backup(&self, to: &mut dyn Write, filter: Option<&Filter>, progress: Progress) -> Result<()> {
        let scratch = Scratch::beside(&self.config.database)?;
        let copy = scratch.file()?;
        back_up(&self.config.database, &copy, filter, &self.config.sources()?, progress)?;
        Ok(io::copy(&mut File::open(&copy)?, to).map(drop)?)
    }
}

pub(super) fn is_same_file(one: &Path, other: &Path) -> bool {
    let id = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    id(one).is_some() && id(one) == id(other)
}

/// Keeps a backup of each of the last `keep` days on which the daemon ran.
pub(super) struct DailyBackup {
    pub folder: PathBuf,
    pub keep: usize,
}

impl BackgroundTask for DailyBackup {
    fn name(&self) -> String {
        "the daily backup".to_owned()
    }

    fn run(self: Box<Self>, store: Store, mut commits: CommitWaiter) -> Result<()> {
        while store.is_empty()? {
            if commits.wait(&store, None)? == Wake::Stop {
                return Ok(());
            }
        }
        loop {
            if let Err(error) = self.make_unless_present(&store) {
                tracing::warn!("the daily backup to {}: {error:#}; trying again in an hour", self.folder.display());
            }
            if !commits.sleep(&store, CHECK_INTERVAL)? {
                return Ok(());
            }
        }
    }
}

impl DailyBackup {
    fn make_unless_present(&self, store: &Store) -> Result<()> {
        // With the id in the name, a new archive never removes the backups of a lost one, or of another machine.
        let prefix = format!("wakelog-{:.8}-", store.id()?);
        let today = self.folder.join(format!("{prefix}{}.db", TimeZone::system().to_datetime(Timestamp::now()).date()));
        if today.exists() {
            return Ok(());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let scratch = Scratch::beside(&today)?;
        let copy = scratch.file()?;
        store.copy_to(&copy, &mut |_| {})?;
        // Copies of a damaged archive must not push out the sound backups.
        check_backup(&copy)?;
        install(copy, &today, false)?;
        store.release_memory()?;

        let dated = |entry: fs::DirEntry| {
            let day: Date = entry.file_name().to_str()?.strip_prefix(&prefix)?.strip_suffix(".db")?.parse().ok()?;
            Some((day, entry.path())).filter(|(_, path)| *path != today)
        };
        let mut earlier: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(dated).collect();
        earlier.sort();
        earlier.iter().rev().skip(self.keep - 1).try_for_each(|(_, path)| fs::remove_file(path))?;
        tracing::info!("backed up to {}", today.display());
        Ok(())
    }
}
