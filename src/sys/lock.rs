//! Named locks on an archive. The kernel releases a lock when its holder dies.
//!
//! These are POSIX record locks, which can be queried without being taken. A query that took the
//! lock could make a starting daemon fail.
//!
//! Closing any handle on a file releases the process's POSIX lock on it. This module therefore
//! records the locks that the process holds, and never opens one of their files a second time.

use std::collections::BTreeMap;
use std::fs::{File, Metadata, OpenOptions};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Context;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::unistd::Pid;

use crate::sys::retry::retry_until;
use crate::sys::sidecar;

/// How long to wait for a killed daemon's lock. `kill -9` returns before the lock is released.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1);

/// A file's device and inode.
type FileId = (u64, u64);

/// The files that this process has locked. Lock files are opened and closed only under this mutex.
static HELD: Mutex<BTreeMap<FileId, File>> = Mutex::new(BTreeMap::new());

/// A held lock. Dropping it releases the lock.
pub(crate) struct Lock(FileId);

#[derive(Debug, thiserror::Error)]
#[error("{what} is already running, as process {holder}")]
pub(crate) struct AlreadyRunning {
    what: String,
    holder: Pid,
}

impl Lock {
    /// The name of the daemon's lock.
    pub const DAEMON: &str = "daemon";

    /// Takes the named lock, or fails with [`AlreadyRunning`] if any process holds it, even this one.
    /// `what` describes the holder in that error.
    pub fn take(archive: &Path, name: &str, what: &str) -> anyhow::Result<Self> {
        let path = lock_path(archive, name);
        let context = || format!("{}: cannot lock", path.display());
        let already_running = |holder| AlreadyRunning { what: what.to_owned(), holder }.into();
        let mut held = held_files();
        if is_among(&held, &path) {
            return Err(already_running(Pid::this()));
        }
        let file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(&path)
            .with_context(context)?;
        let id = file_id(&file.metadata().with_context(context)?);
        loop {
            match fcntl(&file, FcntlArg::F_SETLK(&whole_file())) {
                Ok(_) => break,
                Err(Errno::EAGAIN | Errno::EACCES) => {}
                Err(error) => return Err(error).with_context(context),
            }
            if let Some(holder) = holder_of(&file) {
                return Err(already_running(holder));
            }
        }
        held.insert(id, file);
        Ok(Self(id))
    }

    /// Takes the daemon's lock and never releases it, so a free lock means that the daemon has exited.
    pub fn take_for_daemon(archive: &Path) -> anyhow::Result<()> {
        let what = format!("a watcher on {}", archive.display());
        let is_held = |taken: &anyhow::Result<Self>| taken.as_ref().is_err_and(|error| error.is::<AlreadyRunning>());
        retry_until(RELEASE_TIMEOUT, || Self::take(archive, Self::DAEMON, &what), is_held).map(std::mem::forget)
    }

    /// The process that holds the lock, which may be this one. The pid is 0 for a process in another pid namespace.
    pub fn holder(archive: &Path, name: &str) -> Option<Pid> {
        let path = lock_path(archive, name);
        let held = held_files();
        if is_among(&held, &path) {
            return Some(Pid::this());
        }
        let file = File::open(path).ok()?;
        holder_of(&file)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let mut held = held_files();
        held.remove(&self.0);
    }
}

fn held_files() -> MutexGuard<'static, BTreeMap<FileId, File>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_among(held: &BTreeMap<FileId, File>, path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| held.contains_key(&file_id(&metadata)))
}

fn file_id(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

fn lock_path(archive: &Path, name: &str) -> PathBuf {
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

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// Set in a second process of the test binary, which then only prints the holder.
    const QUERY: &str = "WAKELOG_TEST_QUERY_LOCK";

    /// The kernel reports a lock only to other processes, so this runs the current test again in one.
    fn holder_seen_by_another_process(archive: &Path) -> Option<Pid> {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]).env(QUERY, archive);
        let printed = String::from_utf8(command.output().unwrap().stderr).unwrap();
        serde_json::from_str::<Option<i32>>(&printed).unwrap().map(Pid::from_raw)
    }

    #[test]
    fn a_lock_survives_being_queried_or_taken_again_by_its_holder() {
        if let Some(archive) = std::env::var_os(QUERY) {
            return eprint!("{}", serde_json::json!(Lock::holder(archive.as_ref(), "test").map(Pid::as_raw)));
        }
        let folder = tempfile::tempdir().unwrap();
        let (archive, alias) = (folder.path().join("db"), folder.path().join("link/db"));
        std::os::unix::fs::symlink(".", folder.path().join("link")).unwrap();

        let lock = Lock::take(&archive, "test", "a test").unwrap();
        for path in [&archive, &alias] {
            let holder = Lock::holder(path, "test");
            assert_eq!(holder_seen_by_another_process(&archive), Some(Pid::this()), "the query released the lock");
            assert_eq!(holder, Some(Pid::this()));
            assert!(Lock::take(path, "test", "a test").is_err_and(|error| error.is::<AlreadyRunning>()));
            assert_eq!(holder_seen_by_another_process(&archive), Some(Pid::this()), "the attempt released the lock");
        }

        drop(lock);
        assert_eq!((Lock::holder(&archive, "test"), holder_seen_by_another_process(&archive)), (None, None));
        assert!(Lock::take(&archive, "test", "a test").is_ok());
    }
}
