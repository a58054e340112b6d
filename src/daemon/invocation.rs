//! How to start a daemon so that it means the same wherever it is started from.

use std::ffi::OsString;
use std::path::PathBuf;

pub(crate) struct Invocation {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    /// Only variables that say where things are, so never a secret.
    pub variables: Vec<(&'static str, OsString)>,
}
