//! Retry loops and backoff, for waits that no event ends.

use std::time::{Duration, Instant};

/// Repeats `attempt` until `should_retry` returns false or `limit` has passed, and returns the last outcome.
pub(crate) fn retry_until<T>(limit: Duration, mut attempt: impl FnMut() -> T, should_retry: impl Fn(&T) -> bool) -> T {
    let began = Instant::now();
    loop {
        let outcome = attempt();
        if !should_retry(&outcome) || began.elapsed() >= limit {
            return outcome;
        }
        std::thread::sleep((began.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(100)));
    }
}

/// The pause between attempts. It doubles with each failure in a row.
#[derive(Clone, Copy)]
pub(crate) struct Backoff {
    pub next: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// Returns the pause to take now, and doubles the one after it.
    pub fn next_pause(&mut self) -> Duration {
        let doubled = self.longest.min(self.next * 2);
        std::mem::replace(&mut self.next, doubled)
    }
}
