//! What systemd is told. Under anything else, nothing is sent and nothing wakes.

use std::time::{Duration, Instant};

use sd_notify::NotifyState;

pub(super) fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::debug!("cannot notify systemd: {error}");
    }
}

/// Restarts the daemon unless it is fed.
pub(super) struct Watchdog {
    every: Duration,
    pub next_ping: Instant,
}

impl Watchdog {
    pub fn if_enabled() -> Option<Self> {
        sd_notify::watchdog_enabled().map(|limit| Self { every: limit / 3, next_ping: Instant::now() })
    }

    /// `is_healthy` is asked only when a meal is due.
    pub fn feed_if(&mut self, is_healthy: impl FnOnce() -> bool) {
        if Instant::now() < self.next_ping {
            return;
        }
        if is_healthy() {
            notify(&[NotifyState::Watchdog]);
        }
        self.next_ping = Instant::now() + self.every;
    }
}
