//! How the last push went, in a file beside the archive, so that `status` needs no network.
//!
//! It only informs. What is sent next is decided by the cursor in the server.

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
    /// Whole sessions may still be missing, whatever the cursor says.
    pub is_surveying: bool,
    pub refused_rows: u64,
    pub pushed_at: Option<Timestamp>,
    /// Why the last attempt failed, until one succeeds.
    pub error: Option<String>,
}

impl Progress {
    pub fn last(archive: &Path) -> Option<Self> {
        sidecar::read(archive, SUFFIX)
    }

    /// What is known of this target, for this process to go on from.
    pub fn resume(archive: &Path, target: String) -> Self {
        let last = Self::last(archive).filter(|last| last.target == target);
        Self { target, pid: std::process::id(), ..last.unwrap_or_default() }
    }

    pub fn save(&self, archive: &Path) {
        sidecar::write(archive, SUFFIX, self);
    }
}
