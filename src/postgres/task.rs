//! The daemon's push: after each commit, and again after a growing pause for as long as it fails.

use std::time::{Duration, Instant};

use super::{Config, Progress, Pusher};
use crate::store::{self, Store};
use crate::store::{CommitWaiter, Wake};
use crate::sys::retry::Backoff;

const RETRY: Backoff = Backoff { next: Duration::from_millis(250), longest: Duration::from_secs(30) };

/// A machine that has been quiet for this long gives its connection back.
const LINGER: Duration = Duration::from_secs(120);

pub(crate) struct PushTask(pub Config);

impl PushTask {
    /// So that `status` names the target even if the first attempt hangs.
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
            // After a reload, `status` belongs to the new target, however late the old one answers.
            let is_replaced =
                commits.is_stopped() && Progress::last(store.path()).is_some_and(|shown| shown.target != target);
            if is_replaced {
                return Ok(());
            }
            pusher.progress.save(store.path());
            let goes_on = match outcome {
                Ok(sent) => {
                    retry = RETRY;
                    tracing::debug!("pushed {sent}");
                    if logged.take().is_some() {
                        tracing::info!("pushing to {target} works again");
                    }
                    // Whatever keeps the archive from being read is the next round's to report.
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
            if !goes_on {
                return Ok(());
            }
        }
    }
}

/// Returns false if it is told to stop and has nothing left to send.
fn wait_for_work(pusher: &mut Pusher, store: &Store, commits: &mut CommitWaiter) -> store::Result<bool> {
    let hang_up = Instant::now() + LINGER;
    while pusher.has_reached(store.last_seq()?) {
        if commits.is_stopped() {
            return Ok(false);
        }
        let linger = pusher.is_connected().then(|| hang_up.saturating_duration_since(Instant::now()));
        if commits.wait(store, linger)? == Wake::Timeout {
            pusher.disconnect();
            store.release_memory()?;
        }
    }
    Ok(true)
}
