//! The status of the last push, saved in a file beside the archive so that `status` needs no network.
//!
//! The file is only for display. The cursor in the server decides what is sent next.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::sys::sidecar;

const SUFFIX: &str = ".push.json";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    pub target: String,
    /// The process that pushed.
    pub pid: u32,
    /// The server's cursor when it was last seen.
    pub seq: Option<i64>,
    /// The scan of all sessions is unfinished, so whole sessions may be missing even if the cursor is current.
    pub is_surveying: bool,
    pub refused_rows: u64,
    pub pushed_at: Option<Timestamp>,
    /// The last attempt's error. A success clears it.
    pub error: Option<String>,
}

impl Progress {
    pub fn last(archive: &Path) -> Option<Self> {
        sidecar::read(archive, SUFFIX)
    }

    /// The saved progress if it is for this target, or else an empty one, with this process's id.
    pub fn resume(archive: &Path, target: String) -> Self {
        let last = Self::last(archive).filter(|last| last.target == target);
        Self { target, pid: std::process::id(), ..last.unwrap_or_default() }
    }

    pub fn save(&self, archive: &Path) {
        sidecar::write(archive, SUFFIX, self);
    }
}
