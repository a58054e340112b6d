//! Finds the roots of agents that keep their transcripts in each project.

use std::collections::HashSet;
use std::fs::DirEntry;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::repository::safe_to_look_in;
use super::roots::{AgentRoot, Sources};
use crate::agents::{Agent, ProjectLayout};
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
        let mut found = self.unnamed_projects(store)?;
        for root in self.roots.iter().filter(|root| root.is_named) {
            if let Some(layout) = root.agent.project_layout() {
                let (agent, path) = (root.agent, root.path.clone());
                let search = move || [listed(&path, layout), roots_below(&path, agent, layout)].concat();
                found.extend(stall::call(&root.path, search).into_iter().flatten().map(|path| (agent, path)));
            }
        }
        let mut known: HashSet<_> = self.roots.iter().map(|root| (root.agent.name(), root.path.clone())).collect();
        found.retain(|(agent, path)| known.insert((agent.name(), path.clone())));
        found.sort_by(|(one, one_path), (other, other_path)| (one.name(), one_path).cmp(&(other.name(), other_path)));
        let added: Vec<_> = found
            .into_iter()
            .map(|(agent, path)| AgentRoot { is_in_project: true, ..AgentRoot::new(agent, path) })
            .collect();
        self.roots.extend(added.iter().cloned());
        Ok(added)
    }

    /// Everyone pays for this at each sync, so it is one call on one thread.
    fn unnamed_projects(&self, store: &Store) -> Result<Vec<(&'static dyn Agent, PathBuf)>> {
        let with_layout = |agent: &'static dyn Agent| Some((agent, agent.project_layout()?));
        let usual = self.roots.iter().filter(|root| !root.is_named && !root.is_in_project);
        let usual: Vec<_> = usual.filter_map(|root| Some((with_layout(root.agent)?, root.path.clone()))).collect();
        let agents: Vec<_> = self.profiles.agents.iter().copied().filter_map(with_layout).collect();
        if usual.is_empty() && agents.is_empty() {
            return Ok(Vec::new());
        }
        let mut folders = Vec::from_iter(store.session_folders()?.into_iter().map(PathBuf::from));
        folders.push(self.profiles.home.clone());
        let search = move || {
            let on_lists = usual
                .iter()
                .flat_map(|&((agent, layout), ref root)| listed(root, layout).into_iter().map(move |it| (agent, it)));
            let projects = safe_to_look_in(folders);
            let in_projects = projects.iter().flat_map(|project| {
                agents.iter().filter_map(move |&(agent, layout)| Some((agent, root_in(project, layout)?)))
            });
            on_lists.chain(in_projects).collect()
        };
        // The name is no path, so a hang stalls no root.
        Ok(stall::call(Path::new("projects"), search).unwrap_or_default())
    }

    /// Whether a path is an agent's list of its projects.
    pub fn is_project_list(&self, path: &Path) -> bool {
        let mut lists = self.roots.iter().filter_map(|root| Some((root, root.agent.project_layout()?.list.as_ref()?)));
        lists.any(|(root, list)| path.ends_with(list.name) && path.parent() == Some(&root.path))
    }
}

fn roots_below(top: &Path, agent: &dyn Agent, layout: &ProjectLayout) -> Vec<PathBuf> {
    let (mut roots, mut folders) = (Vec::new(), vec![(top.to_owned(), 0)]);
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

/// The roots that the list in `root` names.
fn listed(root: &Path, layout: &ProjectLayout) -> Vec<PathBuf> {
    let Some(list) = &layout.list else { return Vec::new() };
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
