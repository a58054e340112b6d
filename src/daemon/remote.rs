//! What another process can tell a running daemon.

use std::path::Path;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};

use crate::sys::lock::Lock;
use crate::sys::retry::retry_until;
use crate::sys::signals::RESCAN;

/// As long as the service files allow.
const TIME_TO_STOP: Duration = Duration::from_secs(30);

/// Has the daemon, if there is one, look at the archive and the disk again.
pub(crate) fn request_rescan(archive: &Path) {
    if let Some(daemon) = Lock::holder(archive, Lock::DAEMON).filter(|pid| pid.as_raw() > 0)
        && let Err(error) = kill(daemon, RESCAN)
    {
        tracing::debug!("cannot signal the daemon, process {daemon}: {error}");
    }
}

/// Stops the daemon, waits until it has gone, and returns its process id. `None` if none was running.
pub(crate) fn stop(archive: &Path) -> anyhow::Result<Option<u32>> {
    let Some(daemon) = Lock::holder(archive, Lock::DAEMON) else { return Ok(None) };
    anyhow::ensure!(
        daemon.as_raw() > 0,
        "{}: its daemon runs in another container or on another machine; stop it there",
        archive.display()
    );
    // A suspended process hears nothing until it is continued.
    match kill(daemon, Signal::SIGTERM).and_then(|()| kill(daemon, Signal::SIGCONT)) {
        Ok(()) | Err(Errno::ESRCH) => {}
        Err(error) => anyhow::bail!("cannot signal the daemon, process {daemon}: {error}"),
    }
    let holder = retry_until(TIME_TO_STOP, || Lock::holder(archive, Lock::DAEMON), |holder| *holder == Some(daemon));
    anyhow::ensure!(
        holder != Some(daemon),
        "the daemon has not stopped after {TIME_TO_STOP:?}; `kill -9 {daemon}` loses nothing"
    );
    Ok(Some(daemon.as_raw().cast_unsigned()))
}
