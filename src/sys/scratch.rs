//! Private folders for files that are being built, so that no half of a file is ever left in place.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Context;
use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::{Pid, gethostname};
use tempfile::{TempDir, TempPath};

use super::signals::{STOP, on_signals};

const FLUSH_INTERVAL: Duration = Duration::from_millis(50);

static IN_USE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A folder that is removed with its content when this is dropped.
pub(crate) struct Scratch(TempDir);

impl Scratch {
    /// Makes a folder beside `file`, on the same disk. Also removes those that killed processes left there.
    pub fn beside(file: &Path) -> anyhow::Result<Self> {
        let parent = file.parent().unwrap_or(file);
        // The folder may be shared between machines, and a process id means something only on its own.
        let prefix = format!(".wakelog-{}-", gethostname().unwrap_or_default().to_string_lossy());
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let owner = name.to_str().and_then(|name| name.strip_prefix(&prefix)?.split_once('_')?.0.parse().ok());
            if owner.is_some_and(|pid| kill(Pid::from_raw(pid), None) == Err(Errno::ESRCH)) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let mut in_use = in_use();
        let folder = tempfile::Builder::new()
            .prefix(&format!("{prefix}{}_", Pid::this()))
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .with_context(|| format!("{}: cannot write in this folder", parent.display()))?;
        in_use.push(folder.path().to_owned());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// A new empty file that only its owner can read.
    pub fn file(&self) -> io::Result<TempPath> {
        Ok(tempfile::NamedTempFile::new_in(&self.0)?.into_temp_path())
    }

    /// From now on SIGINT and SIGTERM remove the folders in use, and end the process.
    pub fn remove_all_on_signal() -> anyhow::Result<()> {
        on_signals(&STOP, |signal| {
            let in_use = in_use();
            // Another thread may add a file between the listing and the removal.
            for folder in in_use.iter() {
                let _ = fs::remove_dir_all(folder).or_else(|_| fs::remove_dir_all(folder));
            }
            std::process::exit(128 + signal as i32);
        })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        in_use().retain(|folder| folder != self.0.path());
    }
}

/// Runs `fill` while another thread flushes `file` to disk, so that [`install`] has little left to wait for.
pub(crate) fn while_flushing<T>(file: &Path, fill: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let (handle, (filling, filled)) = (&File::open(file)?, mpsc::channel::<()>());
    std::thread::scope(|scope| {
        let flusher = scope.spawn(move || {
            while filled.recv_timeout(FLUSH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                handle.sync_data()?;
            }
            io::Result::Ok(())
        });
        let value = fill();
        drop(filling);
        // The kernel reports a failed write only once, so `install` would not see it.
        let flushed = flusher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        value.and_then(|value| flushed.map(|()| value).with_context(|| format!("{}: cannot write it", file.display())))
    })
}

/// Moves a finished file into place, atomically and durably.
pub(crate) fn install(file: TempPath, destination: &Path, may_replace: bool) -> io::Result<()> {
    File::open(&file)?.sync_all()?;
    if may_replace { file.persist(destination) } else { file.persist_noclobber(destination) }?;
    // Some file systems cannot sync a folder.
    let _ = destination.parent().map(|folder| File::open(folder)?.sync_all());
    Ok(())
}

fn in_use() -> MutexGuard<'static, Vec<PathBuf>> {
    IN_USE.lock().unwrap_or_else(PoisonError::into_inner)
}
