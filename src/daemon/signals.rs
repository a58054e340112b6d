//! Signals, as values on a thread of their own.

use std::path::Path;

use anyhow::Context;
use nix::sys::signal::{Signal, kill};
use signal_hook::iterator::Signals;

use super::Lock;

pub(super) const STOP: [Signal; 2] = [Signal::SIGINT, Signal::SIGTERM];

/// Says that another process has changed the archive.
pub(super) const NUDGE: Signal = Signal::SIGUSR1;

pub(super) fn on_signals(
    signals: &[Signal],
    mut handle: impl FnMut(Signal) + Send + 'static,
) -> anyhow::Result<()> {
    let mut signals = Signals::new(signals.iter().map(|&signal| signal as i32))
        .context("cannot handle signals")?;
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
