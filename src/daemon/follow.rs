//! Keeps the archive current for a command that follows it, whether or not a daemon runs.

use std::path::Path;
use std::time::Duration;

use super::live::{Config, Live, LoopEvent};
use crate::store::Store;
use crate::store::{CommitWaiter, commit_channel};
use crate::sys::lock::Lock;
use crate::sys::signals::{STOP, on_signals};

/// How long shutdown may continue after a second signal. A terminal and a parent may each send one at once.
const LAST_WORDS: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(50);
const DAEMON_CHECK: Duration = Duration::from_secs(1);

/// Returns a waiter that wakes at each commit and stops at SIGINT or SIGTERM.
///
/// Given a `config`, this process starts to watch and sync as soon as no daemon runs. It takes
/// no lock, so a daemon can still start: two processes may sync at once.
pub(crate) fn follow(archive: &Path, config: Option<Config>) -> anyhow::Result<CommitWaiter> {
    let (notifier, commits) = commit_channel();
    let mut notifier = Some(notifier);
    on_signals(&STOP, move |signal| {
        // A second signal ends a process that is stuck, for example on a pipe that nobody reads.
        if notifier.take().is_none() {
            std::thread::sleep(LAST_WORDS);
            std::process::exit(128 + signal as i32);
        }
    })?;
    if let Some(config) = config {
        let archive = archive.to_owned();
        std::thread::spawn(move || {
            while Lock::holder(&archive, Lock::DAEMON).is_some() {
                std::thread::sleep(DAEMON_CHECK);
            }
            if let Err(error) = stand_in(&archive, config) {
                tracing::error!("no longer syncing: {error:#}");
            }
        });
    }
    Ok(commits.polling(POLL))
}

fn stand_in(archive: &Path, config: Config) -> anyhow::Result<()> {
    let store = Store::open(archive)?;
    let mut live = Live::start(&store, config)?;
    loop {
        if let LoopEvent::Failed(error) = live.next(&crossbeam_channel::never::<()>(), None)? {
            tracing::warn!("{error}; trying again");
        }
    }
}
