//! Reports which paths are watched and which are polled.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

/// How the roots are covered at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The watches in use.
    pub watches: usize,
    /// The most watches that may be used.
    pub budget: usize,
    /// The subtrees and files that have no watch, sorted by path.
    pub polled: Vec<Polled>,
}

/// A subtree, or a linked file, whose changes are found by polling.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Polled {
    /// The top of the subtree. When serialised, bytes that are not UTF-8 become U+FFFD.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// Why it has no watch.
    pub cause: PollCause,
}

fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// Why something is polled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PollCause {
    /// The watcher holds as many watches as [`Builder::max_watches`](super::Builder::max_watches) allows.
    BudgetSpent,
    /// The root holds as many watches as [`Root::budgeted`](super::Root::budgeted) allows.
    RootBudgetSpent,
    /// The kernel has no more watches for this user.
    KernelLimit,
    /// The kernel gives no events at all, usually because it has no inotify instance left.
    EventsUnavailable,
    /// The file system accepts watches but raises no events for writes by other machines.
    NetworkMount,
    /// The kernel refused to watch this path, usually because it may not be read.
    Refused,
    /// [`Builder::poll_only`](super::Builder::poll_only) is set.
    Requested,
    /// It is a project's own folder, where a watch would report every build.
    Checkout,
}

impl PollCause {
    /// Whether each call on the files may take a millisecond or more. `--poll` hides the kind of a mount, and is
    /// mostly used for network mounts.
    pub(crate) fn is_slow_mount(self) -> bool {
        matches!(self, Self::NetworkMount | Self::Requested)
    }

    /// What the user can do to get the path watched, if anything.
    pub fn remedy(&self) -> Option<&'static str> {
        let linux = cfg!(target_os = "linux");
        match self {
            Self::BudgetSpent => Some("raise --max-watches"),
            Self::KernelLimit if linux => Some("raise the sysctl fs.inotify.max_user_watches"),
            Self::EventsUnavailable if linux => Some("raise the sysctl fs.inotify.max_user_instances"),
            Self::KernelLimit | Self::EventsUnavailable => Some("raise the limit on open files (ulimit -n)"),
            Self::Refused => Some("check its permissions"),
            Self::RootBudgetSpent | Self::NetworkMount | Self::Requested | Self::Checkout => None,
        }
    }
}

impl fmt::Display for PollCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::BudgetSpent => "the watch budget is spent",
            Self::RootBudgetSpent => "the root's own watch budget is spent",
            Self::KernelLimit => "the kernel has no watches left",
            Self::EventsUnavailable => "the kernel's file events are unavailable",
            Self::NetworkMount => "it is on a network or FUSE mount",
            Self::Refused => "the kernel refused to watch it",
            Self::Requested => "polling was requested",
            Self::Checkout => "a project's own folder is never watched",
        })
    }
}
