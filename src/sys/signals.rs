//! Delivers signals to a callback on a separate thread, or holds them back for a while.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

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

/// While this lives, SIGINT and SIGTERM only set a flag, so that the process can leave the terminal in order.
pub(crate) struct DeferredStop(Flags);

#[derive(Clone, Default)]
struct Flags {
    was_received: Arc<AtomicBool>,
    ends_process: Arc<AtomicBool>,
}

impl DeferredStop {
    pub fn start() -> io::Result<Self> {
        // Removing a handler would leave the signal ignored, so one pair of handlers serves every use.
        static INSTALLED: Mutex<Option<Flags>> = Mutex::new(None);
        let mut installed = INSTALLED.lock().unwrap_or_else(PoisonError::into_inner);
        let flags = installed.clone().unwrap_or_default();
        flags.was_received.store(false, Ordering::SeqCst);
        flags.ends_process.store(false, Ordering::SeqCst);
        if installed.replace(flags.clone()).is_none() {
            for signal in STOP {
                signal_hook::flag::register(signal as i32, Arc::clone(&flags.was_received))?;
                signal_hook::flag::register_conditional_default(signal as i32, Arc::clone(&flags.ends_process))?;
            }
        }
        Ok(Self(flags))
    }

    pub fn was_received(&self) -> bool {
        self.0.was_received.load(Ordering::SeqCst)
    }
}

impl Drop for DeferredStop {
    fn drop(&mut self) {
        self.0.ends_process.store(true, Ordering::SeqCst);
    }
}
