//! The daemon's push: after each commit, and again after a growing pause for as long as it fails.

use std::time::{Duration, Instant};

use super::{Config, Progress, Pusher};
use crate::backoff::Backoff;
use crate::store::{self, Store};
use crate::wake::{Attendant, Bell, Wake};

const RETRY: Backoff = Backoff { next: Duration::from_millis(250), longest: Duration::from_secs(30) };

/// A machine that has been quiet for this long gives its connection back.
const LINGER: Duration = Duration::from_secs(120);

pub(crate) struct Pushing(pub Config);

impl Attendant for Pushing {
    fn name(&self) -> String {
        format!("the push to {}", self.0.target())
    }

    /// So that `status` names the target even if the first attempt hangs.
    fn prepare(&mut self, store: &Store) -> anyhow::Result<()> {
        Progress::resume(store.path(), self.0.target()).save(store.path());
        Ok(())
    }

    fn run(self: Box<Self>, store: Store, mut bell: Bell) -> anyhow::Result<()> {
        let (mut pusher, target) = (Pusher::new(&store, &self.0), self.0.target());
        tracing::info!("pushing to {target}");
        let (mut retry, mut logged) = (RETRY, None);
        loop {
            let is_last = bell.is_stopped();
            let outcome = pusher.round();
            // After a reload, `status` belongs to the new target, however late the old one answers.
            let is_replaced =
                bell.is_stopped() && Progress::last(store.path()).is_some_and(|shown| shown.target != target);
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
                    !is_last && wait_for_work(&mut pusher, &store, &mut bell).unwrap_or(true)
                }
                Err(error) => {
                    if logged != pusher.progress.error {
                        tracing::warn!("cannot push to {target}: {error}; trying again");
                        logged.clone_from(&pusher.progress.error);
                    }
                    retry.wait(&store, &mut bell)?
                }
            };
            if !goes_on {
                return Ok(());
            }
        }
    }
}

/// Returns false if it is told to stop and has nothing left to send.
fn wait_for_work(pusher: &mut Pusher, store: &Store, bell: &mut Bell) -> store::Result<bool> {
    let hang_up = Instant::now() + LINGER;
    while pusher.has_reached(store.last_seq()?) {
        if bell.is_stopped() {
            return Ok(false);
        }
        let linger = pusher.is_connected().then(|| hang_up.saturating_duration_since(Instant::now()));
        if bell.wait(store, linger)? == Wake::Timeout {
            pusher.disconnect();
            store.release_memory()?;
        }
    }
    Ok(true)
}
