//! The daemon's push task. It pushes after each commit, and retries failures with backoff.

use std::time::{Duration, Instant};

use super::{Config, Progress, Pusher};
use crate::store::{self, Store};
use crate::store::{CommitWaiter, Wake};
use crate::sys::retry::Backoff;

const RETRY: Backoff = Backoff { next: Duration::from_millis(250), longest: Duration::from_secs(30) };

/// The connection is closed after this long with nothing to push.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct PushTask(pub Config);

impl PushTask {
    /// Saves the target, so that `status` shows it even if the first attempt hangs.
    pub fn prepare(&self, store: &Store) {
        Progress::resume(store.path(), self.0.target()).save(store.path());
    }

    pub fn run(self, store: Store, mut commits: CommitWaiter) -> anyhow::Result<()> {
        let (mut pusher, target) = (Pusher::new(&store, &self.0), self.0.target());
        tracing::info!("pushing to {target}");
        let (mut retry, mut logged) = (RETRY, None);
        loop {
            let is_last = commits.is_stopped();
            let outcome = pusher.round();
            // After a reload changes the target, a late reply from the old one must not overwrite the progress
            // file.
            let is_replaced =
                commits.is_stopped() && Progress::last(store.path()).is_some_and(|shown| shown.target != target);
            if is_replaced {
                return Ok(());
            }
            pusher.progress.save(store.path());
            let should_continue = match outcome {
                Ok(sent) => {
                    retry = RETRY;
                    tracing::debug!("pushed {sent}");
                    if logged.take().is_some() {
                        tracing::info!("pushing to {target} works again");
                    }
                    // An error in reading the archive is ignored here, since the next round reports it.
                    !is_last && wait_for_work(&mut pusher, &store, &mut commits).unwrap_or(true)
                }
                Err(error) => {
                    if logged != pusher.progress.error {
                        tracing::warn!("cannot push to {target}: {error}; trying again");
                        logged.clone_from(&pusher.progress.error);
                    }
                    commits.sleep(&store, retry.next_pause())?
                }
            };
            if !should_continue {
                return Ok(());
            }
        }
    }
}

/// Waits until there is something to push. Returns false on a stop request with nothing left to send.
fn wait_for_work(pusher: &mut Pusher, store: &Store, commits: &mut CommitWaiter) -> store::Result<bool> {
    let disconnect_at = Instant::now() + IDLE_TIMEOUT;
    while pusher.has_reached(store.last_seq()?) {
        if commits.is_stopped() {
            return Ok(false);
        }
        let timeout = pusher.is_connected().then(|| disconnect_at.saturating_duration_since(Instant::now()));
        if commits.wait(store, timeout)? == Wake::Timeout {
            pusher.disconnect();
            store.release_memory()?;
        }
    }
    Ok(true)
}
