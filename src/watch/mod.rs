//! Reports, in batches, which files changed under a set of folders.
//!
//! The kernel's events are only hints. Each is checked against the disk, folders that cannot be
//! watched are polled, and a periodic sweep finds the rest. A missed event only delays a report.
//!
//! ```
//! use wakelog::watch::{EntryKind, Root, Watcher};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let (batches, changes) = std::sync::mpsc::channel();
//! let watcher = Watcher::builder().start(move |paths| drop(batches.send(paths)))?;
//! watcher.watch(Root::recursive(folder.path()).filter(|path, kind| {
//!     kind == EntryKind::Folder || path.extension().is_some_and(|extension| extension == "log")
//! }))?;
//!
//! std::fs::write(folder.path().join("notes.txt"), "not wanted")?;
//! std::fs::write(folder.path().join("today.log"), "wanted")?;
//! assert_eq!(changes.recv()?, [folder.path().join("today.log")]);
//! # Ok(())
//! # }
//! ```

mod budget;
mod coverage;
mod engine;
mod exclusions;
mod kernel;
mod platform;
mod root;
mod timing;
mod tree;
mod walk;
mod watcher;
mod worker;

pub use coverage::{Coverage, PollCause, Polled};
pub use exclusions::Exclusions;
pub(crate) use platform::is_network_mount;
pub use root::{EntryKind, Root};
pub(crate) use walk::{Found, is_absence, scan};
pub use watcher::{Builder, Watcher};

/// Why watching could not be set up. Running out of watches is not an error: see [`Coverage`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An exclusion is not a valid glob.
    #[error("cannot exclude `{glob}`: {reason}")]
    #[non_exhaustive]
    Glob {
        /// The glob as it was given.
        glob: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A root's path is empty, or is relative to a working directory that is gone.
    #[error("cannot tell where the folder `{}` is: give an absolute path", .0.display())]
    RelativeRoot(std::path::PathBuf),
    /// The system refused to start the watcher's thread.
    #[error("cannot start the watcher's thread")]
    Thread(#[source] std::io::Error),
    /// The watcher was stopped before the call.
    #[error("the watcher has stopped")]
    Stopped,
}
