//! Waiting for another process, which gives no word when it is done.

use std::time::{Duration, Instant};

/// Returns the first outcome that is not worth another try, or the last once `limit` has passed.
pub(crate) fn keep_trying<T>(limit: Duration, mut attempt: impl FnMut() -> T, may_pass: impl Fn(&T) -> bool) -> T {
    let began = Instant::now();
    loop {
        let outcome = attempt();
        if !may_pass(&outcome) || began.elapsed() >= limit {
            return outcome;
        }
        std::thread::sleep((began.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(100)));
    }
}
