//! The pause between attempts at something that may work later.

use std::time::{Duration, Instant};

use crate::store::{Result, Store};
use crate::wake::{Bell, Wake};

/// It doubles with each failure in a row.
#[derive(Clone, Copy)]
pub(crate) struct Backoff {
    pub next: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// Sits out the pause, whatever is committed meanwhile. Returns false if the bell says to stop.
    pub fn wait(&mut self, store: &Store, bell: &mut Bell) -> Result<bool> {
        let until = Instant::now() + self.next;
        self.next = self.longest.min(self.next * 2);
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            if bell.wait(store, Some(left))? == Wake::Stop {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
