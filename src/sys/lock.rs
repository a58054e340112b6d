//! One process at a time, by a lock that the kernel holds and so drops when its owner dies.
//!
//! It is a POSIX record lock, because that can be asked who holds it without being taken: a query
//! that merely looked could otherwise turn a starting daemon away.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::unistd::Pid;

use crate::sys::retry::retry_until;
use crate::sys::sidecar;

/// `kill -9` returns before its victim has let go of anything.
const DYING: Duration = Duration::from_secs(1);

pub(crate) struct Lock {
    _file: File,
}

#[derive(Debug, thiserror::Error)]
#[error("{what} is already running, as process {holder}")]
pub(crate) struct AlreadyRunning {
    what: String,
    holder: Pid,
}

impl Lock {
    /// The name of the daemon's own lock.
    pub const DAEMON: &str = "daemon";

    /// Takes the lock of this name on an archive. `what` is how a person would call its holder.
    ///
    /// A process must not take, or ask about, a lock that it holds: closing the file releases it.
    pub fn take(archive: &Path, name: &str, what: &str) -> anyhow::Result<Self> {
        let path = lock_path(archive, name);
        let context = || format!("{}: cannot lock", path.display());
        let file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(&path)
            .with_context(context)?;
        loop {
            match fcntl(&file, FcntlArg::F_SETLK(&whole_file())) {
                Ok(_) => return Ok(Self { _file: file }),
                Err(Errno::EAGAIN | Errno::EACCES) => {}
                Err(error) => return Err(error).with_context(context),
            }
            if let Some(holder) = holder_of(&file) {
                return Err(AlreadyRunning { what: what.to_owned(), holder }.into());
            }
        }
    }

    /// Takes the daemon's lock until the process ends, so that a free lock means that it has gone.
    pub fn take_for_daemon(archive: &Path) -> anyhow::Result<()> {
        let what = format!("a watcher on {}", archive.display());
        let is_held = |taken: &anyhow::Result<Self>| taken.as_ref().is_err_and(|error| error.is::<AlreadyRunning>());
        retry_until(DYING, || Self::take(archive, Self::DAEMON, &what), is_held).map(std::mem::forget)
    }

    /// The process that holds the lock. Its number is 0 if it lives in another pid namespace.
    pub fn holder(archive: &Path, name: &str) -> Option<Pid> {
        holder_of(&File::open(lock_path(archive, name)).ok()?)
    }
}

fn lock_path(archive: &Path, name: &str) -> std::path::PathBuf {
    sidecar::path(archive, &format!(".{name}.lock"))
}

fn holder_of(file: &File) -> Option<Pid> {
    let mut lock = whole_file();
    fcntl(file, FcntlArg::F_GETLK(&mut lock)).ok()?;
    (lock.l_type == whole_file().l_type).then(|| Pid::from_raw(lock.l_pid))
}

fn whole_file() -> libc::flock {
    libc::flock { l_type: libc::F_WRLCK as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 }
}
