//! Syncs in the background when the server starts and when it is asked something, unless a daemon
//! does. In between it costs nothing, which matters with a server for each open agent.

use std::time::Duration;

use crossbeam_channel::{Sender, bounded, unbounded};

use crate::store::{Result, Store};
use crate::sync::{Sources, sync_once};
use crate::sys::lock::Lock;

/// Enough to take in a day's work. A first import takes longer, and nobody waits for that.
const PATIENCE: Duration = Duration::from_millis(750);

/// Where to say how a sync went.
type Request = Sender<Option<String>>;

pub(super) struct Refresher {
    requests: Sender<Request>,
}

impl Refresher {
    pub fn start(store: Store, sources: Sources) -> Self {
        let (requests, asked) = unbounded();
        std::thread::spawn(move || {
            let mut waiting: Vec<Request> = Vec::new();
            loop {
                let warning = sync(&store, &sources).err().map(|error| format!("not synced: {error}"));
                warning.iter().for_each(|warning| tracing::warn!("{warning}"));
                waiting.drain(..).for_each(|request| drop(request.send(warning.clone())));
                let Ok(request) = asked.recv() else { return };
                waiting.extend(asked.try_iter().chain([request]));
            }
        });
        Self { requests }
    }

    /// Returns a warning if the archive may be behind.
    pub fn refresh(&self) -> Option<String> {
        let (request, outcome) = bounded(1);
        let _ = self.requests.send(request);
        outcome
            .recv_timeout(PATIENCE)
            .unwrap_or_else(|_| Some("still syncing, so some sessions may be missing; ask again shortly".to_owned()))
    }
}

fn sync(store: &Store, sources: &Sources) -> Result<()> {
    if Lock::holder(store.path(), Lock::DAEMON).is_none() {
        sync_once(store, sources.clone(), |_| {})?;
        store.release_memory()?;
    }
    Ok(())
}
