//! Delivers signals to a callback on a separate thread.

use anyhow::Context;
use nix::sys::signal::Signal;
use signal_hook::iterator::Signals;

pub(crate) const STOP: [Signal; 2] = [Signal::SIGINT, Signal::SIGTERM];

/// Tells the daemon that another process has changed the archive.
pub(crate) const RESCAN: Signal = Signal::SIGUSR1;

pub(crate) const RELOAD: Signal = Signal::SIGHUP;

pub(crate) fn on_signals(signals: &[Signal], mut handle: impl FnMut(Signal) + Send + 'static) -> anyhow::Result<()> {
    let mut signals = Signals::new(signals.iter().map(|&signal| signal as i32)).context("cannot handle signals")?;
    std::thread::spawn(move || {
        signals.forever().filter_map(|signal| Signal::try_from(signal).ok()).for_each(&mut handle)
    });
    Ok(())
}
