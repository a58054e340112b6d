//! Finds the roots of agents that keep their transcripts in each project.

use std::collections::BTreeSet;
use std::fs::DirEntry;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::repository::safe_to_look_in;
use super::roots::{AgentRoot, Sources};
use crate::agents::{self, Agent, ProjectLayout, ProjectList};
use crate::store::{Result, Store};
use crate::sys::stall;

/// How many levels below a named folder a project may be.
const MAX_DEPTH: usize = 4;

const MAX_LIST_BYTES: u64 = 16 << 20;

/// Folders that are large and hold no project.
const SKIPPED: [&str; 5] = ["node_modules", "target", "vendor", "venv", "Library"];

impl Sources {
    /// Adds the roots in projects that it lacks, and returns them.
    ///
    /// A project is on its agent's own list, or below a folder that was named as a root. Unless the agent's roots were
    /// named, it may also be the directory of any stored session.
    pub fn add_projects(&mut self, store: &Store) -> Result<Vec<AgentRoot>> {
        let (mut added, mut of_sessions) = (Vec::new(), None);
        for (agent, layout) in agents::ALL.iter().filter_map(|&agent| Some((agent, agent.project_layout()?))) {
            let is_own = |other: &dyn Agent| other.name() == agent.name();
            let mut found = BTreeSet::new();
            for root in self.roots.iter().filter(|root| is_own(root.agent) && !root.is_in_project) {
                let (path, is_named) = (root.path.clone(), root.is_named);
                found.extend(
                    stall::call(&root.path, move || roots_from(&path, is_named, agent, layout)).unwrap_or_default(),
                );
            }
            if self.profiles.agents.iter().any(|&other| is_own(other)) {
                if of_sessions.is_none() {
                    let folders = store.session_folders()?.into_iter().map(PathBuf::from);
                    of_sessions = Some(safe_to_look_in(folders.chain([self.profiles.home.clone()]).collect()));
                }
                let projects = of_sessions.clone().unwrap_or_default();
                let roots = move || projects.iter().filter_map(|project| root_in(project, layout)).collect::<Vec<_>>();
                found.extend(stall::call(Path::new(LOCAL_DISKS), roots).unwrap_or_default());
            }
            self.roots.iter().filter(|root| is_own(root.agent)).for_each(|root| _ = found.remove(&root.path));
            added
                .extend(found.into_iter().map(|path| AgentRoot { is_in_project: true, ..AgentRoot::new(agent, path) }));
        }
        self.roots.extend(added.iter().cloned());
        Ok(added)
    }

    /// Whether a path is an agent's list of its projects.
    pub fn is_project_list(&self, path: &Path) -> bool {
        let mut lists = self.roots.iter().filter_map(|root| Some((root, root.agent.project_layout()?.list.as_ref()?)));
        lists.any(|(root, list)| path.ends_with(list.name) && path.parent() == Some(&root.path))
    }
}

/// Stands for the folders on local disks in a call that may hang. It is no path, so a hang stalls no root.
pub(super) const LOCAL_DISKS: &str = "local disks";

/// The roots that the list in `root` names, and those below it if a user named it.
fn roots_from(root: &Path, is_named: bool, agent: &dyn Agent, layout: &ProjectLayout) -> Vec<PathBuf> {
    let mut roots = layout.list.as_ref().map(|list| listed(root, list)).unwrap_or_default();
    let mut folders = Vec::from_iter(is_named.then(|| (root.to_owned(), 0)));
    while let Some((folder, depth)) = folders.pop() {
        // Any file that the agent reads counts here, since the folder may have only what `restore` wrote.
        let root: PathBuf = folder.join(layout.root).components().collect();
        if entries_of(&root).any(|entry| agent.source(Path::new(&entry.file_name())).is_some()) {
            roots.push(root);
        }
        // A checkout is not searched, unless it is the named folder.
        if depth == MAX_DEPTH || depth > 0 && folder.join(".git").symlink_metadata().is_ok() {
            continue;
        }
        for entry in entries_of(&folder) {
            let name = entry.file_name();
            let is_skipped =
                name.as_encoded_bytes().starts_with(b".") || SKIPPED.iter().any(|skipped| name == *skipped);
            if !is_skipped && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push((entry.path(), depth + 1));
            }
        }
    }
    roots
}

fn entries_of(folder: &Path) -> impl Iterator<Item = DirEntry> {
    folder.read_dir().into_iter().flatten().map_while(std::io::Result::ok).inspect(|_| stall::progress())
}

fn listed(root: &Path, list: &ProjectList) -> Vec<PathBuf> {
    let (path, mut text) = (root.join(list.name), String::new());
    // A list that cannot be read is reported when it is synced.
    if path.is_file() {
        let _ = std::fs::File::open(path).and_then(|file| file.take(MAX_LIST_BYTES).read_to_string(&mut text));
    }
    (list.roots)(text.trim_start_matches('\u{feff}')).into_iter().filter(|root| root.is_absolute()).collect()
}

fn root_in(project: &Path, layout: &ProjectLayout) -> Option<PathBuf> {
    stall::progress();
    let root: PathBuf = project.join(layout.root).components().collect();
    root.join(layout.marker).is_file().then_some(root)
}
