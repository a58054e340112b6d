//! Which folders are read, and which agent a path in them belongs to.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::agents::Agent;
use crate::model::{ProjectSet, Source};
use crate::store::FileId;
use crate::watch::{EntryKind, Exclusions, Root};

/// The folders to sync, and what to exclude from them.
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

/// A file that one of the agents' modules accepts.
#[derive(Clone)]
pub(crate) struct Transcript {
    pub agent: &'static dyn Agent,
    pub file: FileId,
    /// The path relative to its root.
    pub relative: PathBuf,
    pub source: Source,
}

impl Transcript {
    pub fn has_successor(&self) -> bool {
        self.source.successors.is_some_and(|successors| successors(&self.file.path).iter().any(|file| file.is_file()))
    }
}

impl std::fmt::Debug for AgentRoot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}={}", self.agent.name(), self.path.display())
    }
}

impl AgentRoot {
    /// The watcher's roots for this folder, filtered to the folders and files that are read.
    pub fn to_watch(&self) -> impl Iterator<Item = Root> {
        let agent = self.agent;
        let own = Root::recursive(&self.path).filter(move |relative, kind| match kind {
            EntryKind::Folder => agent.enters(relative),
            EntryKind::File => source_of(agent, relative).is_some(),
        });
        let beside = move |name: &Path, _| source_beside_root(agent, name).is_some();
        [own].into_iter().chain(self.agent_home().map(|agent_home| Root::shallow(agent_home).filter(beside)))
    }

    /// The folder that contains all of this root's files.
    pub fn top(&self) -> &Path {
        self.agent_home().unwrap_or(&self.path)
    }

    /// The agent's own folder, if files there are read too.
    fn agent_home(&self) -> Option<&Path> {
        let is_in_home = self.path.ends_with(self.agent.root_within_home()?);
        self.path.parent().filter(|_| is_in_home && !self.agent.files_beside_root().is_empty())
    }

    /// The transcript that a change at `path` affects.
    pub fn transcript(&self, path: &Path) -> Option<Transcript> {
        let (folder, (relative, source)) = match path.strip_prefix(&self.path) {
            Ok(relative) => (self.path.as_path(), source_of(self.agent, relative)?),
            Err(_) => {
                let agent_home = self.agent_home()?;
                (agent_home, source_beside_root(self.agent, path.strip_prefix(agent_home).ok()?)?)
            }
        };
        // The path may have been reported for another agent's root, which overlaps this one.
        let entered =
            relative.ancestors().skip(1).all(|folder| folder.as_os_str().is_empty() || self.agent.enters(folder));
        entered.then(|| Transcript {
            agent: self.agent,
            file: self.file(folder.join(relative)),
            relative: relative.to_owned(),
            source,
        })
    }

    pub fn file(&self, path: PathBuf) -> FileId {
        FileId { agent: self.agent.name(), path, part: String::new() }
    }
}

/// Classifies a file. A `-wal` file maps to its database.
fn source_of<'a>(agent: &dyn Agent, relative: &'a Path) -> Option<(&'a Path, Source)> {
    let Some(database) = relative.as_os_str().as_bytes().strip_suffix(b"-wal") else {
        return Some((relative, agent.source(relative)?));
    };
    let database = Path::new(OsStr::from_bytes(database));
    let source = agent.source(database)?;
    source.shape.container()?.has_wal().then_some((database, source))
}

fn source_beside_root<'a>(agent: &dyn Agent, name: &'a Path) -> Option<(&'a Path, Source)> {
    let (file, source) = source_of(agent, name)?;
    let name = file.to_str().filter(|name| !name.contains('/'))?;
    agent.files_beside_root().iter().any(|end| name.ends_with(end)).then_some((file, source))
}
