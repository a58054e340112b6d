//! Things that a person should know, although their request succeeded.

use std::fmt;
use std::path::PathBuf;

use super::push::URL_VARIABLE;
use crate::postgres::Address;
use crate::sync::AgentRoot;

#[derive(Clone, Debug)]
pub(crate) enum Warning {
    /// The sync before a read failed, for this reason.
    NotSynced(String),
    /// The sync before a read has not finished.
    StillSyncing,
    /// The sync before a read skipped lines.
    DamagedLines,
    /// A folder that was named for an agent does not exist.
    MissingRoot { agent: &'static str, path: PathBuf },
    /// A sync skipped this root.
    UnresponsiveRoot(PathBuf),
    /// No agent's folder exists.
    NoRoots { settings_file: String },
    /// The server's URL is in a variable that a service does not inherit.
    UrlNotInService { settings_file: PathBuf },
    /// The server's password is in a variable that a service does not inherit.
    PasswordNotInService,
}

impl Warning {
    /// Whether the answer may lack recent sessions.
    pub fn means_archive_is_behind(&self) -> bool {
        matches!(self, Self::NotSynced(_) | Self::StillSyncing | Self::UnresponsiveRoot(_))
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotSynced(cause) => write!(f, "not synced: {cause}"),
            Self::StillSyncing => f.write_str("still syncing, so some sessions may be missing; ask again shortly"),
            Self::DamagedLines => f.write_str("skipped some damaged lines; `wakelog status` says where"),
            Self::MissingRoot { agent, path } => {
                write!(f, "{}: there is no such folder, so nothing is read from it for {agent}", path.display())
            }
            Self::UnresponsiveRoot(path) => write!(f, "{}: {}", path.display(), AgentRoot::UNRESPONSIVE),
            Self::NoRoots { settings_file } => write!(
                f,
                "no agent's folder was found, such as ~/.claude/projects; add one with `--root AGENT=DIR`, or under [roots] \
                 in {settings_file}. `wakelog status --full` says where wakelog looks"
            ),
            Self::UrlNotInService { settings_file } => write!(
                f,
                "{URL_VARIABLE} may hold a password, so the service will not have it; put the URL in {}",
                settings_file.display()
            ),
            Self::PasswordNotInService => {
                write!(f, "the service will not have {}; put the password in ~/.pgpass", Address::PASSWORD_VARIABLE)
            }
        }
    }
}
