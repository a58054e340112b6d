//! Which folders are read, and which agent a path in them belongs to.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Profiles;
use crate::agents::Agent;
use crate::model::{ProjectNames, ProjectSet, Source};
use crate::store::FileId;
use crate::sys::stall;
use crate::watch::{EntryKind, Exclusions, Root};

/// The folders to sync, and what to exclude from them.
#[derive(Clone)]
pub(crate) struct Sources {
    pub roots: Vec<AgentRoot>,
    /// Where more roots may appear.
    pub profiles: Profiles,
    /// Only what the user excludes. The watcher's defaults would hide a project named `tmp`, and each agent skips
    /// what is not a transcript.
    pub exclusions: Exclusions,
    pub excluded_projects: ProjectSet,
    /// `None` keeps the names that the archive has.
    pub project_names: Option<ProjectNames>,
}

/// A folder of one agent's transcripts.
#[derive(Clone)]
pub(crate) struct AgentRoot {
    pub agent: &'static dyn Agent,
    pub path: PathBuf,
    /// The folder did not respond, so it is not yet known whether the root is this one or a folder in it.
    pub is_unresolved: bool,
    /// A user named it.
    pub is_named: bool,
    /// It was found in a project.
    pub is_in_project: bool,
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
        let any_exists = |files: Vec<PathBuf>| stall::access(|| files.iter().any(|file| file.is_file()));
        self.source.successors.is_some_and(|successors| any_exists(successors(&self.file.path)))
    }

    pub fn is_folder(&self) -> bool {
        self.source.shape.container().is_some_and(|container| container.is_folder())
    }

    /// The folder to which `relative` is relative. `None` for a stored original that has no file.
    pub fn root(&self) -> Option<&Path> {
        self.file.path.ancestors().nth(self.relative.components().count()).filter(|root| root.is_absolute())
    }
}

impl std::fmt::Debug for AgentRoot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}={}", self.agent.name(), self.path.display())
    }
}

impl AgentRoot {
    /// What to tell a user about a root that is skipped.
    pub const UNRESPONSIVE: &str = "it does not respond, so it is skipped for now; check its mount";

    pub fn new(agent: &'static dyn Agent, path: PathBuf) -> Self {
        Self { agent, path, is_unresolved: false, is_named: false, is_in_project: false }
    }

    /// A folder that a user named: either the root, or the agent's own folder that holds the root.
    pub fn named(agent: &'static dyn Agent, folder: PathBuf) -> Self {
        let mut root = Self { is_unresolved: true, is_named: true, ..Self::new(agent, folder) };
        root.resolve();
        root
    }

    /// Finds the root in a named folder, if that responds.
    pub(super) fn resolve(&mut self) {
        let Some(within) =
            self.agent.root_within_home().filter(|within| self.is_unresolved && !self.path.ends_with(within))
        else {
            self.is_unresolved = false;
            return;
        };
        let inner = self.path.join(within);
        if let Some(inner) = stall::call(&self.path, move || inner.is_dir().then_some(inner)) {
            self.is_unresolved = false;
            self.path = inner.unwrap_or_else(|| self.path.clone());
        }
    }

    /// Whether the folder is known to be absent. One that does not respond is not.
    pub fn is_missing(&self) -> bool {
        stall::is_dir(&self.path) == Some(false)
    }

    /// The watcher's roots for this folder, filtered to the folders and files that are read.
    ///
    /// The filters run for each entry, so they also report that a long listing makes progress.
    pub fn to_watch(&self) -> impl Iterator<Item = Root> {
        let agent = self.agent;
        let is_checkout = agent.project_layout().is_some_and(|layout| layout.root.is_empty());
        let own = if is_checkout { Root::checkout(&self.path) } else { Root::recursive(&self.path) };
        let own = own.filter(move |relative, kind| {
            stall::progress();
            match kind {
                EntryKind::Folder => agent.enters(relative),
                EntryKind::File => source_of(agent, relative).is_some(),
            }
        });
        let beside = move |name: &Path, _| {
            stall::progress();
            source_beside_root(agent, name).is_some()
        };
        [own].into_iter().chain(self.agent_home().map(|agent_home| Root::shallow(agent_home).filter(beside)))
    }

    /// The folder that contains all of this root's files.
    pub fn top(&self) -> &Path {
        self.agent_home().unwrap_or(&self.path)
    }

    /// The agent's own folder, if files there are read too.
    fn agent_home(&self) -> Option<&Path> {
        let within = self.agent.root_within_home().filter(|_| !self.agent.files_beside_root().is_empty())?;
        self.path.parent().filter(|_| self.path.ends_with(within))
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

/// Classifies a file. A `-wal` file maps to its database, and a file in a session's folder to that folder.
fn source_of<'a>(agent: &dyn Agent, relative: &'a Path) -> Option<(&'a Path, Source)> {
    if let Some(folder) = agent.folder_of(relative) {
        return Some((folder, agent.source(folder)?));
    }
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
