//! What a daemon tells other processes of itself.
//!
//! It is a file beside the archive rather than a table, so that it can say why writes are failing.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Lock;
use crate::model::serialize_path;
use crate::store::beside;
use crate::sync::Report;
use crate::watch::Coverage;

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
        serde_json::from_slice(&std::fs::read(path_of(archive)).ok()?).ok()
    }

    pub fn roots_present(&self) -> usize {
        self.roots.iter().filter(|root| root.path.exists()).count()
    }

    pub(super) fn save(&self, archive: &Path) {
        let path = path_of(archive);
        let replace = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.persist(&path).map(drop).map_err(io::Error::from)
        };
        // On a full disk there is no room for a second copy, but the first has the rest of its block.
        let overwrite = |_| -> io::Result<()> {
            let mut file = std::fs::OpenOptions::new().write(true).open(&path)?;
            let text = serde_json::to_string(self)?;
            let padding = " ".repeat((file.metadata()?.len() as usize).saturating_sub(text.len()));
            file.write_all((text + &padding).as_bytes())
        };
        if let Err(error) = replace().or_else(overwrite) {
            tracing::debug!("{}: cannot write: {error}", path.display());
        }
    }
}

fn path_of(archive: &Path) -> PathBuf {
    beside(archive.canonicalize().as_deref().unwrap_or(archive), ".daemon.json")
}
