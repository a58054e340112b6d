//! Signals, as values on a thread of their own.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use signal_hook::iterator::Signals;

use super::Lock;

pub(super) const STOP: [Signal; 2] = [Signal::SIGINT, Signal::SIGTERM];

/// Says that another process has changed the archive.
pub(super) const NUDGE: Signal = Signal::SIGUSR1;

pub(super) const RELOAD: Signal = Signal::SIGHUP;

/// As long as the service files allow.
const TIME_TO_STOP: Duration = Duration::from_secs(30);

pub(super) fn on_signals(signals: &[Signal], mut handle: impl FnMut(Signal) + Send + 'static) -> anyhow::Result<()> {
    let mut signals = Signals::new(signals.iter().map(|&signal| signal as i32)).context("cannot handle signals")?;
    std::thread::spawn(move || {
        signals.forever().filter_map(|signal| Signal::try_from(signal).ok()).for_each(&mut handle)
    });
    Ok(())
}

/// Has the daemon, if there is one, look at the archive and the disk again.
pub(crate) fn nudge(archive: &Path) {
    if let Some(daemon) = Lock::holder(archive, Lock::DAEMON).filter(|pid| pid.as_raw() > 0)
        && let Err(error) = kill(daemon, NUDGE)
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
    let began = Instant::now();
    while Lock::holder(archive, Lock::DAEMON) == Some(daemon) {
        anyhow::ensure!(
            began.elapsed() < TIME_TO_STOP,
            "the daemon has not stopped after {TIME_TO_STOP:?}; `kill -9 {daemon}` loses nothing"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(Some(daemon.as_raw().cast_unsigned()))
}
