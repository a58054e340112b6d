//! The library's face, and the jobs that need both the store and the agents' own formats or files.

mod backup;
mod destination;
mod forget;
mod import;
mod import_chats;
mod repair;
mod restore;
mod scrub;
mod verify;

use std::path::Path;

pub(crate) use backup::{back_up, check_backup};
pub(crate) use destination::Destination;
pub(crate) use forget::ForgetSelection;
pub(crate) use import::{import_archive, import_home};
pub(crate) use import_chats::ChatExport;
pub(crate) use repair::{Repaired, repair};
pub(crate) use restore::{Restoration, RestorePlan, Restored, write_import};
pub(crate) use scrub::{MAX_SECRET_BYTES, Secret};
pub(crate) use verify::{Fault, Verdict, verify};

use crate::store::{Error, Filter, Session, Step, Store};
use crate::sync::{Profiles, Report, Roots, Sources, sync_once};
use crate::watch::Exclusions;

/// An archive of transcripts. Any number of processes may have one open, and sync it, at once.
///
/// ```
/// use wakelog::{Archive, Body, Filter, Roots};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let (database, transcripts) = (folder.path().join("sessions.db"), folder.path().join("projects"));
/// # std::fs::create_dir_all(transcripts.join("shop"))?;
/// # std::fs::write(transcripts.join("shop/s1.jsonl"), r#"{"type":"user","uuid":"u","message":{"content":"Fix the cart"}}"#)?;
/// let archive = Archive::open(database)?;
/// archive.sync(&Roots::default().with("claude", transcripts)?)?;
///
/// let sessions = archive.sessions(&Filter::default())?;
/// let first = archive.steps(&sessions[0].id)?.next().transpose()?;
/// assert!(matches!(first.map(|step| step.body), Some(Body::Message(message)) if message.text == "Fix the cart"));
/// # Ok(())
/// # }
/// ```
pub struct Archive {
    store: Store,
}

/// What one [`Archive::sync`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Synced {
    /// Messages, calls, results and token counts that were added or changed.
    pub records: u64,
    /// Lines that were stored but could not be parsed.
    pub damaged_lines: u64,
    /// Files that could not be read.
    pub failed_files: u64,
}

impl Archive {
    /// Opens the archive at `path`, or makes one there that only its owner can read.
    ///
    /// An archive of an older format is read as it is, until [`sync`](Self::sync) upgrades it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self { store: Store::create(path.as_ref())? })
    }

    /// Takes in all that is new below `roots`.
    ///
    /// A line or file that cannot be read is not an error: it is counted, and noted for `wakelog status`.
    /// Projects that the last sync kept out stay out, and those that it renamed keep their names.
    pub fn sync(&self, roots: &Roots) -> Result<Synced, Error> {
        self.store.upgrade(&mut |_| {})?;
        let sources = Sources {
            roots: roots.to_vec(),
            profiles: Profiles::default(),
            exclusions: Exclusions::none(),
            excluded_projects: self.store.excluded_projects()?,
            project_names: None,
        };
        let Report { stored, damaged_lines, failed_files, .. } = sync_once(&self.store, sources, |_| {})?.report;
        Ok(Synced { records: stored.records(), damaged_lines, failed_files })
    }

    /// The most recently active first.
    pub fn sessions(&self, filter: &Filter) -> Result<Vec<Session>, Error> {
        self.store.sessions(filter)
    }

    /// The session with this id, or the only one whose id begins so, or the latest for `last`.
    pub fn session(&self, id: &str) -> Result<Session, Error> {
        self.store.find_session(id)
    }

    /// The messages and tool calls of the [session](Self::session) with this id, in order, inherited
    /// and withdrawn ones included.
    pub fn steps(&self, id: &str) -> Result<impl Iterator<Item = Result<Step, Error>> + use<'_>, Error> {
        Ok(self.store.steps(&self.session(id)?, 1..=u64::MAX))
    }
}

impl std::fmt::Debug for Archive {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Archive").field(&self.store.path()).finish()
    }
}
