//! What wakelog needs of the operating system: locks, signals, retries and child processes.

pub(crate) mod desktop;
pub(crate) mod disk;
mod environment;
pub(crate) mod git;
pub(crate) mod launch;
pub(crate) mod lock;
pub(crate) mod memory;
pub(crate) mod mounts;
pub(crate) mod new_file;
pub(crate) mod process;
pub(crate) mod retry;
pub(crate) mod scratch;
pub(crate) mod sidecar;
pub(crate) mod signals;
pub(crate) mod sqlite;
pub(crate) mod stall;
pub(crate) mod wsl;

pub(crate) use environment::Environment;
