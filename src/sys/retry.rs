//! Waiting for another process, which gives no word when it is done.

use std::time::{Duration, Instant};

/// Returns the first outcome that is not worth another try, or the last once `limit` has passed.
pub(crate) fn retry_until<T>(limit: Duration, mut attempt: impl FnMut() -> T, may_pass: impl Fn(&T) -> bool) -> T {
    let began = Instant::now();
    loop {
        let outcome = attempt();
        if !may_pass(&outcome) || began.elapsed() >= limit {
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
