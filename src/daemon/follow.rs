//! Keeps the archive current for a command that follows it while no daemon runs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::live::{Config, Live, LoopEvent};
use crate::store::Store;
use crate::sys::lock::Lock;

const DAEMON_CHECK: Duration = Duration::from_secs(1);

/// Starts a thread that waits until no daemon runs, then watches and syncs until the process ends.
///
/// The thread takes no lock, so a daemon can still start. Two processes may sync at once.
pub(crate) fn watch_once_daemon_is_gone(archive: PathBuf, config: Config) {
    std::thread::spawn(move || {
        while Lock::holder(&archive, Lock::DAEMON).is_some() {
            std::thread::sleep(DAEMON_CHECK);
        }
        if let Err(error) = watch(&archive, config) {
            tracing::error!("no longer syncing: {error:#}");
        }
    });
}

fn watch(archive: &Path, config: Config) -> anyhow::Result<()> {
    let store = Store::open(archive)?;
    store.upgrade(&mut |_| {})?;
    let mut live = Live::start(&store, config)?;
    loop {
        if let LoopEvent::Failed(error) = live.next(&crossbeam_channel::never::<()>(), None)? {
            tracing::warn!("{error}; trying again");
        }
    }
}
