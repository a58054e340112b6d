//! Controls a running daemon from another process, with signals.

use std::path::Path;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};

use crate::sys::lock::Lock;
use crate::sys::retry::retry_until;
use crate::sys::signals::RESCAN;

/// How long the daemon may take to stop. The service files set the same limit.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);

/// Asks the daemon, if one is running, to compare the archive with the disk again.
pub(crate) fn request_rescan(archive: &Path) {
    if let Some(daemon) = Lock::holder(archive, Lock::DAEMON).filter(|pid| pid.as_raw() > 0)
        && let Err(error) = kill(daemon, RESCAN)
    {
        tracing::debug!("cannot signal the daemon, process {daemon}: {error}");
    }
}

/// Stops the daemon, waits until it has exited, and returns its process id. `None` if none was running.
pub(crate) fn stop(archive: &Path) -> anyhow::Result<Option<u32>> {
    let Some(daemon) = Lock::holder(archive, Lock::DAEMON) else { return Ok(None) };
    anyhow::ensure!(
        daemon.as_raw() > 0,
        "{}: its daemon runs in another container or on another machine; stop it there",
        archive.display()
    );
    // A suspended process handles SIGTERM only after SIGCONT.
    match kill(daemon, Signal::SIGTERM).and_then(|()| kill(daemon, Signal::SIGCONT)) {
        Ok(()) | Err(Errno::ESRCH) => {}
        Err(error) => anyhow::bail!("cannot signal the daemon, process {daemon}: {error}"),
    }
    let holder = retry_until(STOP_TIMEOUT, || Lock::holder(archive, Lock::DAEMON), |holder| *holder == Some(daemon));
    anyhow::ensure!(
        holder != Some(daemon),
        "the daemon has not stopped after {STOP_TIMEOUT:?}; `kill -9 {daemon}` loses nothing"
    );
    Ok(Some(daemon.as_raw().cast_unsigned()))
}
