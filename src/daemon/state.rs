//! The state that a daemon publishes for other processes.
//!
//! The state is a file beside the archive, not a table, so that it can be saved while database writes fail.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::program::Program;
use crate::model::serialize_path;
use crate::sync::Report;
use crate::sys::lock::Lock;
use crate::sys::{sidecar, stall};
use crate::watch::Coverage;

const SUFFIX: &str = ".daemon.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    pub pid: u32,
    pub program: Program,
    pub started_at: Timestamp,
    /// When the daemon stopped. `None` while it runs, and after it was killed.
    pub stopped_at: Option<Timestamp>,
    /// The log file, or `None` for standard error.
    pub log: Option<String>,
    /// The extra time that a change may wait because of a custom poll interval or debounce window.
    pub delay: Duration,
    pub roots: Vec<RootInUse>,
    pub exclude: Vec<String>,
    pub coverage: Coverage,
    /// Why the last write failed, until one succeeds. After the daemon stops, this is the fatal error, if any.
    pub error: Option<String>,
    /// Why the last reload was refused, until one succeeds.
    pub reload_error: Option<String>,
    /// The error of each background task that has failed for good since the last reload.
    pub given_up: Vec<String>,
    /// The daemon's totals at the last save. The state is saved when another field changes, and at exit.
    pub report: Report,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RootInUse {
    pub agent: String,
    #[serde(serialize_with = "serialize_path")]
    pub path: PathBuf,
    #[serde(default)]
    pub unresponsive: bool,
}

impl State {
    /// The state of the daemon that is running on an archive, once it has begun to watch.
    pub fn of_running(archive: &Path) -> Option<Self> {
        let holder = Lock::holder(archive, Lock::DAEMON)?.as_raw().cast_unsigned();
        Self::last(archive).filter(|state| state.pid == holder || holder == 0)
    }

    /// The last state that a daemon saved, whether or not it is still running.
    pub fn last(archive: &Path) -> Option<Self> {
        sidecar::read(archive, SUFFIX)
    }

    pub fn roots_present(&self) -> usize {
        let exists = |root: &&RootInUse| {
            let path = root.path.clone();
            !root.unresponsive && stall::call(&root.path, move || path.exists()) == Some(true)
        };
        self.roots.iter().filter(exists).count()
    }

    pub(super) fn save(&self, archive: &Path) {
        sidecar::write(archive, SUFFIX, self);
    }
}
