//! Lets a reader of the archive wait for the next commit, or for a request to stop.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, TryRecvError, at, bounded, never, select_biased};

use super::{Result, Store};

/// Why [`CommitWaiter::wait`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wake {
    /// Something may have been committed.
    Commit,
    Timeout,
    Stop,
}

/// Wakes a [`CommitWaiter`]. Dropping the notifier asks the waiter to stop.
pub(crate) struct CommitNotifier {
    commits: Sender<()>,
    _stop: Sender<()>,
}

pub(crate) struct CommitWaiter {
    commits: Receiver<()>,
    stopped: Receiver<()>,
    /// The polling interval and the last data version seen. Commits by other processes send no notification.
    polling: Option<(Duration, Option<i64>)>,
}

pub(crate) fn commit_channel() -> (CommitNotifier, CommitWaiter) {
    let ((notify, commits), (stop, stopped)) = (bounded(1), bounded(0));
    (CommitNotifier { commits: notify, _stop: stop }, CommitWaiter { commits, stopped, polling: None })
}

impl CommitNotifier {
    pub fn notify(&self) {
        // A full channel already holds a notification, and one is enough.
        let _ = self.commits.try_send(());
    }
}

impl CommitWaiter {
    /// Also detects commits by other processes, by checking at this interval.
    pub fn polling(self, every: Duration) -> Self {
        Self { polling: Some((every, None)), ..self }
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.try_recv() == Err(TryRecvError::Disconnected)
    }

    /// Reports every commit since the previous call. `store` must be the same each time.
    pub fn wait(&mut self, store: &Store, timeout: Option<Duration>) -> Result<Wake> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout)).map_or_else(never, at);
        loop {
            let mut poll = never();
            if !self.is_stopped()
                && let Some((every, seen)) = &mut self.polling
            {
                let version = store.data_version()?;
                if seen.replace(version) != Some(version) {
                    return Ok(Wake::Commit);
                }
                poll = crossbeam_channel::after(*every);
            }
            select_biased! {
                recv(self.stopped) -> _ => return Ok(Wake::Stop),
                recv(self.commits) -> sent => return Ok(if sent.is_ok() { Wake::Commit } else { Wake::Stop }),
                recv(deadline) -> _ => return Ok(Wake::Timeout),
                recv(poll) -> _ => {}
            }
        }
    }

    /// Waits for the whole of `pause`, ignoring commits. Returns false if asked to stop.
    pub fn sleep(&mut self, store: &Store, pause: Duration) -> Result<bool> {
        let until = Instant::now() + pause;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            if self.wait(store, Some(left))? == Wake::Stop {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
