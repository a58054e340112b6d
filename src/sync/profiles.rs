//! Finds agents' second profiles: folders such as `~/.claude-work` beside the usual one.

use std::path::{Path, PathBuf};

use super::AgentRoot;
use crate::agents::Agent;
use crate::sys::stall;

/// Where to look for profiles, and whose. The default looks nowhere.
#[derive(Clone, Default)]
pub(crate) struct Profiles {
    pub home: PathBuf,
    pub agents: Vec<&'static dyn Agent>,
}

impl Profiles {
    /// Adds the profiles that `roots` lacks, each after its agent's other roots. Returns whether there were any.
    pub fn add_to(&self, roots: &mut Vec<AgentRoot>) -> bool {
        let (count, names) = (roots.len(), self.hidden_names());
        for &agent in &self.agents {
            for name in names.iter().filter(|name| is_profile_of(agent, name)) {
                let folder = self.home.join(name);
                for layout in agent.profile_layouts() {
                    let path: PathBuf = folder.join(layout.root).components().collect();
                    let is_own = |root: &AgentRoot| root.agent.name() == agent.name();
                    let known: Vec<_> =
                        roots.iter().filter(|root| is_own(root)).map(|root| root.path.clone()).collect();
                    if !known.contains(&path) && is_new_profile(&folder, layout.marker, &path, known) {
                        let at = roots.iter().rposition(is_own).map_or(roots.len(), |last| last + 1);
                        roots.insert(at, AgentRoot::new(agent, path));
                    }
                }
            }
        }
        roots.len() > count
    }

    /// The names in the home folder that begin with a dot, in order.
    fn hidden_names(&self) -> Vec<String> {
        if self.agents.is_empty() {
            return Vec::new();
        }
        let home = self.home.clone();
        let listed = stall::call(&self.home, move || {
            let entries = home.read_dir().into_iter().flatten().map_while(Result::ok).inspect(|_| stall::progress());
            let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
            names.filter(|name| name.starts_with('.')).collect()
        });
        let mut names: Vec<_> = listed.unwrap_or_default();
        names.sort();
        names
    }
}

fn is_profile_of(agent: &dyn Agent, name: &str) -> bool {
    name[1..].strip_prefix(agent.name()).is_some_and(|rest| rest.starts_with(['-', '_']))
}

/// A folder that does not respond counts as a profile, so that `status` names it.
fn is_new_profile(folder: &Path, marker: &str, root: &Path, known: Vec<PathBuf>) -> bool {
    let (marker, root) = (folder.join(marker), root.to_owned());
    let Some(real) = stall::call(folder, move || root.canonicalize().ok().filter(|_| marker.is_dir())) else {
        return true;
    };
    // Profiles often share their transcripts through a link.
    let real_path = |root: PathBuf| stall::call(&root.clone(), move || root.canonicalize().ok()).flatten();
    real.is_some_and(|real| !known.into_iter().filter_map(real_path).any(|known| known == real))
}
