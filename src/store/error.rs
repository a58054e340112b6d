//! What can go wrong with an archive, and what to do about it.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use rusqlite::ErrorCode;

use crate::model::text::bytes;

/// A failure to open, read or write an archive. Its message names the cause and the remedy, and also the path
/// unless the mistake is in the request.
#[derive(Debug, thiserror::Error)]

pub struct Error {
    path: PathBuf,
    cause: Box<Cause>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("{0}{remedy}", remedy = remedy(.0))]
    Sqlite(rusqlite::Error),
    #[error("{0}; check its folder, or name another place with --db")]
    Io(io::Error),
    #[error("there is no archive here; `wakelog sync` makes one")]
    Absent,
    #[error(
        "this file is empty, not a wakelog archive; `wakelog sync` makes one, or `wakelog repair --from BACKUP` rebuilds it"
    )]
    Blank,
    #[error("this database is not a wakelog archive; name another place with --db")]
    Foreign,
    #[error("this archive has format {found} and this wakelog knows formats up to {known}; upgrade wakelog")]
    Newer { found: usize, known: usize },
    #[error(
        "an older wakelog is watching this archive as process {pid}, so it cannot be upgraded to format {format}; \
         run `wakelog service install` if that is a service, else `wakelog stop`"
    )]
    OlderDaemon { pid: i32, format: usize },
    #[error("upgrading this archive needs {} of free space on its disk; free {} more", bytes(*.needed), bytes(*.missing))]
    NoSpaceToUpgrade { needed: u64, missing: u64 },
    #[error("this archive must be upgraded before it is written to ({0}); check the permissions of its folder")]
    CannotUpgrade(String),
    #[error(
        "this archive has format 1, which has no record of edits; `wakelog sync` upgrades it, or `wakelog import FILE` \
         adds a backup's sessions to your own archive"
    )]
    NoEditsYet,
    #[error("a stored original is damaged ({0}); run `wakelog repair`")]
    DamagedOriginal(io::Error),
    #[error("no session has an id that begins with {0:?}; `wakelog sessions` lists them")]
    NoSuchSession(String),
    #[error("session {0:?} was forgotten; `wakelog forget --undo` takes it in again if its transcript still exists")]
    Forgotten(String),
    #[error("`sql` only reads; `wakelog forget` is the way to remove something")]
    OnlyReads,
    #[error("{0}; the views are sessions, messages, tool_calls, edits, usage, all_messages and all_tool_calls")]
    Query(rusqlite::Error),
    #[error("the file was deleted or replaced while it was in use; start wakelog again")]
    Replaced,
    #[error("session {id:?} was forgotten as a subagent of {root:?}; undo that one instead")]
    ForgottenWith { id: String, root: String },
    #[error("no forgotten session has an id that begins with {0:?}")]
    NotForgotten(String),
    #[error("another process is still reading it, so its -wal file cannot be emptied; close that program")]
    LogInUse,
    #[error("it holds no session yet")]
    NoSessionYet,
    #[error("several sessions begin with {prefix:?}, such as {}; give more of the id", .examples.join(" and "))]
    Ambiguous { prefix: String, examples: Vec<String> },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Cause::{Ambiguous, Forgotten, ForgottenWith, NoSuchSession, NotForgotten, OnlyReads, Query};
        match *self.cause {
            NoSuchSession(_)
            | Ambiguous { .. }
            | Forgotten(_)
            | ForgottenWith { .. }
            | NotForgotten(_)
            | OnlyReads
            | Query(_) => self.cause.fmt(f),
            _ => write!(f, "{}: {}", self.path.display(), self.cause),
        }
    }
}

impl Error {
    pub(super) fn new(path: &Path, cause: Cause) -> Self {
        Self { path: path.to_owned(), cause: Box::new(cause) }
    }

    pub(super) fn sqlite(path: &Path, cause: rusqlite::Error) -> Self {
        Self::new(path, Cause::Sqlite(cause))
    }

    /// The message without the archive's path.
    pub(crate) fn cause(&self) -> String {
        self.cause.to_string()
    }

    /// The message without the archive's path and without the remedy, which is meant for one's own archive.
    pub(crate) fn finding(&self) -> String {
        let cause = self.cause();
        match cause.split_once("; ") {
            Some((finding, _)) if !matches!(*self.cause, Cause::Newer { .. }) => finding.to_owned(),
            _ => cause,
        }
    }

    /// Whether the file is a sound database that this wakelog must leave alone.
    pub(crate) fn is_unknown_format(&self) -> bool {
        matches!(*self.cause, Cause::Newer { .. } | Cause::Foreign)
    }

    /// Whether trying again can never help.
    pub(crate) fn is_fatal(&self) -> bool {
        matches!(*self.cause, Cause::Newer { .. } | Cause::Foreign | Cause::Replaced)
    }

    /// Whether the archive has yet to be made.
    pub(crate) fn is_absent(&self) -> bool {
        matches!(*self.cause, Cause::Absent | Cause::Blank)
    }

    pub(crate) fn is_older_daemon(&self) -> bool {
        matches!(*self.cause, Cause::OlderDaemon { .. })
    }

    pub(crate) fn is_forgotten(&self) -> bool {
        matches!(*self.cause, Cause::Forgotten(_))
    }

    /// Whether another process held the write lock for too long.
    pub(crate) fn is_busy(&self) -> bool {
        self.code() == Some(ErrorCode::DatabaseBusy) || matches!(*self.cause, Cause::LogInUse)
    }

    pub(crate) fn is_not_found(&self) -> bool {
        use Cause::{Absent, Forgotten, NoSessionYet, NoSuchSession, NotForgotten};
        matches!(*self.cause, Absent | NoSuchSession(_) | NoSessionYet | Forgotten(_) | NotForgotten(_))
    }

    pub(crate) fn is_ambiguous(&self) -> bool {
        matches!(*self.cause, Cause::Ambiguous { .. })
    }

    pub(crate) fn is_damage(&self) -> bool {
        self.code() == Some(ErrorCode::DatabaseCorrupt) || matches!(*self.cause, Cause::DamagedOriginal(_))
    }

    pub(super) fn code(&self) -> Option<ErrorCode> {
        match &*self.cause {
            Cause::Sqlite(error) => error.sqlite_error_code(),
            _ => None,
        }
    }
}

fn remedy(error: &rusqlite::Error) -> &'static str {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => "; free some space, and whatever was not stored will be read again",
        Some(ErrorCode::SystemIoFailure) => "; check that the disk works and has space",
        Some(ErrorCode::DatabaseBusy) => "; another process is writing to it, so try again",
        Some(ErrorCode::NotADatabase) => "; name a wakelog archive with --db, or run `wakelog repair` if it was one",
        Some(ErrorCode::DatabaseCorrupt) => "; run `wakelog repair`",
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            "; check the permissions of the file and its folder"
        }
        _ => "",
    }
}
