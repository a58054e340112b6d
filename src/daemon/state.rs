//! What a daemon tells other processes of itself.
//!
//! It is a file beside the archive rather than a table, so that it can say why writes are failing.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::serialize_path;
use crate::sync::Report;
use crate::sys::lock::Lock;
use crate::sys::sidecar;
use crate::watch::Coverage;

const SUFFIX: &str = ".daemon.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    pub pid: u32,
    pub started_at: Timestamp,
    /// `None` while it runs, and after it was killed.
    pub stopped_at: Option<Timestamp>,
    /// `None` if it logs to standard error.
    pub log: Option<String>,
    /// How long its settings let a change wait, beyond the usual.
    pub delay: Duration,
    pub roots: Vec<RootInUse>,
    pub exclude: Vec<String>,
    pub coverage: Coverage,
    /// Why the last write failed, until one succeeds. Once it has stopped, why it had to.
    pub error: Option<String>,
    /// Why the last reload was refused, until one succeeds.
    pub reload_error: Option<String>,
    /// What went wrong with each attendant that has given up since the last reload.
    pub given_up: Vec<String>,
    /// All that it had done when this was written. That is when something above changes, and last.
    pub report: Report,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RootInUse {
    pub agent: String,
    #[serde(serialize_with = "serialize_path")]
    pub path: PathBuf,
}

impl State {
    /// The state of the daemon that is running on an archive, once it has begun to watch.
    pub fn of_running(archive: &Path) -> Option<Self> {
        let holder = Lock::holder(archive, Lock::DAEMON)?.as_raw().cast_unsigned();
        Self::last(archive).filter(|state| state.pid == holder || holder == 0)
    }

    /// What a daemon wrote last, whether or not it is still running.
    pub fn last(archive: &Path) -> Option<Self> {
        sidecar::read(archive, SUFFIX)
    }

    pub fn roots_present(&self) -> usize {
        self.roots.iter().filter(|root| root.path.exists()).count()
    }

    pub(super) fn save(&self, archive: &Path) {
        sidecar::write(archive, SUFFIX, self);
    }
}
