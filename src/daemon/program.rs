//! Which program a daemon runs, so that `status` can tell when an upgrade has replaced it.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::serialize_path;
use crate::store::FORMAT;

/// What `--version` prints after the name.
pub(crate) static VERSION: LazyLock<String> = LazyLock::new(|| {
    let commit = option_env!("WAKELOG_COMMIT").unwrap_or("unknown");
    format!("{} (commit {commit}, archive format {FORMAT})", env!("CARGO_PKG_VERSION"))
});

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Program {
    #[serde(serialize_with = "serialize_path")]
    path: PathBuf,
    modified: Option<SystemTime>,
    version: String,
}

impl Program {
    pub(super) fn running() -> Self {
        let mut program =
            Self { path: std::env::current_exe().unwrap_or_default(), modified: None, version: VERSION.clone() };
        program.modified = program.modified_now();
        program
    }

    /// Whether its file was replaced or removed, or this process is another version.
    pub fn is_outdated(&self) -> bool {
        self.version != *VERSION || self.modified != self.modified_now()
    }

    fn modified_now(&self) -> Option<SystemTime> {
        self.path.metadata().and_then(|file| file.modified()).ok()
    }
}
