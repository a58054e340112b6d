//! A command line for the daemon that does not depend on the working directory or the shell.

use std::ffi::OsString;
use std::path::PathBuf;

pub(crate) struct Invocation {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    /// The environment variables to set. They give locations and options, and never hold a secret.
    pub variables: Vec<(&'static str, OsString)>,
}
