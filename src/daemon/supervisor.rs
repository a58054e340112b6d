//! Notifications for systemd. Without systemd, nothing is sent and no timer runs.

use std::time::{Duration, Instant};

use sd_notify::NotifyState;

pub(super) fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::debug!("cannot notify systemd: {error}");
    }
}

/// Gives the daemon another ten minutes to start, so that systemd does not kill a long upgrade again and again.
pub(crate) fn extend_start_timeout() {
    notify(&[NotifyState::ExtendTimeoutUsec(600_000_000)]);
}

/// systemd's watchdog, which restarts the daemon if the pings stop.
pub(super) struct Watchdog {
    interval: Duration,
    pub next_ping: Instant,
}

impl Watchdog {
    pub fn if_enabled() -> Option<Self> {
        sd_notify::watchdog_enabled().map(|limit| Self { interval: limit / 3, next_ping: Instant::now() })
    }

    /// Sends a ping if one is due and the daemon is healthy. `is_healthy` is called only when a ping is due.
    pub fn ping_if(&mut self, is_healthy: impl FnOnce() -> bool) {
        if Instant::now() < self.next_ping {
            return;
        }
        if is_healthy() {
            notify(&[NotifyState::Watchdog]);
        }
        self.next_ping = Instant::now() + self.interval;
    }
}
