//! Signals, as values on a thread of their own.

use anyhow::Context;
use nix::sys::signal::Signal;
use signal_hook::iterator::Signals;

pub(super) const STOP: [Signal; 2] = [Signal::SIGINT, Signal::SIGTERM];

/// Says that another process has changed the archive.
pub(super) const NUDGE: Signal = Signal::SIGUSR1;

pub(super) const RELOAD: Signal = Signal::SIGHUP;

pub(super) fn on_signals(signals: &[Signal], mut handle: impl FnMut(Signal) + Send + 'static) -> anyhow::Result<()> {
    let mut signals = Signals::new(signals.iter().map(|&signal| signal as i32)).context("cannot handle signals")?;
    std::thread::spawn(move || {
        signals.forever().filter_map(|signal| Signal::try_from(signal).ok()).for_each(&mut handle)
    });
    Ok(())
}
