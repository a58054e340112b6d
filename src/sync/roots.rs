//! Which folders are read, and which agent a path in them belongs to.

use std::path::{Path, PathBuf};

use super::database::database_of_log;
use crate::agents::Agent;
use crate::model::{ProjectSet, Shape, Source};
use crate::store::FileId;
use crate::watch::{EntryKind, Exclusions, Root};

/// What is to be taken in.
#[derive(Clone)]
pub(crate) struct Sources {
    pub roots: Vec<AgentRoot>,
    pub exclusions: Exclusions,
    pub excluded_projects: ProjectSet,
}

/// A folder of one agent's transcripts.
#[derive(Clone)]
pub(crate) struct AgentRoot {
    pub agent: &'static dyn Agent,
    pub path: PathBuf,
}

/// A file that an agent reads.
#[derive(Clone)]
pub(crate) struct Transcript {
    pub agent: &'static dyn Agent,
    pub file: FileId,
    /// Below its root.
    pub relative: PathBuf,
    pub source: Source,
}

impl std::fmt::Debug for AgentRoot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}={}", self.agent.name(), self.path.display())
    }
}

impl AgentRoot {
    /// The same folder for the watcher, which then enters and reports only what the agent reads.
    pub fn to_watch(&self) -> Root {
        let agent = self.agent;
        Root::recursive(&self.path).filter(move |relative, kind| match kind {
            EntryKind::Folder => agent.enters(relative),
            EntryKind::File => source_of(agent, relative).is_some(),
        })
    }

    /// What a change at `path` is a change of.
    pub fn transcript(&self, path: &Path) -> Option<Transcript> {
        let (relative, source) = source_of(self.agent, path.strip_prefix(&self.path).ok()?)?;
        // The path may have been reported for another agent's root, which overlaps this one.
        let entered = relative
            .ancestors()
            .skip(1)
            .all(|folder| folder.as_os_str().is_empty() || self.agent.enters(folder));
        entered.then(|| Transcript {
            agent: self.agent,
            file: self.file(self.path.join(relative)),
            relative: relative.to_owned(),
            source,
        })
    }

    pub fn file(&self, path: PathBuf) -> FileId {
        FileId { agent: self.agent.name(), path, part: String::new() }
    }
}

/// A change of a database's log is a change of the database.
fn source_of<'a>(agent: &dyn Agent, relative: &'a Path) -> Option<(&'a Path, Source)> {
    match database_of_log(relative) {
        Some(database) => Some((
            database,
            agent.source(database).filter(|source| source.shape == Shape::Database)?,
        )),
        None => Some((relative, agent.source(relative)?)),
    }
}
