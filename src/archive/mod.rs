//! The library's face, and the jobs that need both the store and the agents' own formats or files.

mod restore;
mod results;
mod roots;
mod verify;

use std::path::Path;

pub(crate) use restore::{Restoration, Restored, restore};
pub(crate) use results::{FullResults, ResultParser};
pub use roots::{Roots, UnknownAgent};
pub(crate) use verify::{Finding, verify};

use crate::store::{Error, Filter, Session, Step, Store};
use crate::sync::{Sources, sync_once};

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
/// let first = archive.steps(&sessions[0]).next().transpose()?;
/// assert!(matches!(first.map(|step| step.body), Some(Body::Message(message)) if message.text == "Fix the cart"));
/// # Ok(())
/// # }
/// ```
pub struct Archive {
    store: Store,
}

impl Archive {
    /// Opens the archive at `path`, or makes one there that only its owner can read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self { store: Store::create(path.as_ref())? })
    }

    /// Takes in all that is new below `roots`. Returns how many records were added or changed.
    ///
    /// A line or file that cannot be read is not an error: it is noted for `wakelog status`.
    /// Projects that the last sync kept out stay out.
    pub fn sync(&self, roots: &Roots) -> Result<u64, Error> {
        let sources = Sources {
            roots: roots.to_vec(),
            exclusions: Default::default(),
            excluded_projects: self.store.excluded_projects()?,
        };
        Ok(sync_once(&self.store, sources, |_| {})?.report.stored.records())
    }

    /// The most recently active first.
    pub fn sessions(&self, filter: &Filter) -> Result<Vec<Session>, Error> {
        self.store.sessions(filter)
    }

    /// The session with this id, or the only one whose id begins so, or the latest for `last`.
    pub fn session(&self, id: &str) -> Result<Session, Error> {
        self.store.find_session(id)
    }

    /// A session's messages and tool calls in order, inherited and withdrawn ones included.
    pub fn steps(&self, session: &Session) -> impl Iterator<Item = Result<Step, Error>> + use<'_> {
        self.store.steps(session, 1..=u64::MAX)
    }
}

impl std::fmt::Debug for Archive {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Archive").field(&self.store.path()).finish()
    }
}
