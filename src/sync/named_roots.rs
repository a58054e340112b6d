//! The root folders to read, as a caller specifies them.

use std::path::{Path, PathBuf};

use crate::agents::{self, Agent};
use crate::sync::{AgentRoot, Profiles};
use crate::sys::{Environment, stall};

/// Folders of transcripts, each with its agent. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Roots(Vec<AgentRoot>);

/// A name that is not one of the agents that wakelog reads.
#[derive(Debug, thiserror::Error)]
#[error("unknown agent `{name}`, expected one of: {}", agents::ALL.iter().map(|agent| agent.name()).collect::<Vec<_>>().join(", "))]
pub struct UnknownAgent {
    name: String,
}

impl UnknownAgent {
    pub(crate) fn check(name: &str) -> Result<&'static dyn Agent, Self> {
        agents::named(name).ok_or_else(|| Self { name: name.to_owned() })
    }
}

impl Roots {
    /// Every agent's usual folders below a home folder, and the second profiles there, such as `.claude-work`. No
    /// environment variable is looked at.
    pub fn in_home(home: impl Into<PathBuf>) -> Self {
        let (environment, mut roots) = (Environment::new(home.into(), []), Self::default());
        agents::ALL.iter().for_each(|&agent| roots.add_usual(agent, &environment));
        Profiles { home: absolute(environment.home()), agents: agents::ALL.into() }.add_to(&mut roots.0);
        roots
    }

    /// Adds a folder: the agent's own, such as a copy of `~/.claude`, or the transcript folder in it.
    pub fn with(mut self, agent: &str, folder: impl AsRef<Path>) -> Result<Self, UnknownAgent> {
        self.add_named(UnknownAgent::check(agent)?, folder.as_ref());
        Ok(self)
    }

    /// Adds the folders that the agent uses with all its variables, with each alone, and with none. Other shells
    /// may have other variables.
    pub(crate) fn add_usual(&mut self, agent: &'static dyn Agent, environment: &Environment) {
        let set: Vec<_> = agent.variables().iter().copied().filter(|name| environment.path(name).is_some()).collect();
        for variables in [&set[..]].into_iter().filter(|set| set.len() > 1).chain(set.chunks(1)).chain([&[][..]]) {
            self.add_current(agent, &environment.with_only(variables));
        }
    }

    /// Adds the folders that the agent would use if it ran in this environment.
    pub(crate) fn add_current(&mut self, agent: &'static dyn Agent, environment: &Environment) {
        agent.roots(environment).iter().for_each(|folder| self.add(AgentRoot::new(agent, absolute(folder))));
    }

    /// Adds only the folders that exist, for a slow mount on which each missing root would be polled.
    pub(crate) fn add_existing(&mut self, agent: &'static dyn Agent, environment: &Environment) {
        let roots = agent.roots(environment).into_iter().map(|folder| AgentRoot::new(agent, absolute(&folder)));
        roots.filter(|root| !root.is_missing()).for_each(|root| self.add(root));
    }

    pub(crate) fn add_named(&mut self, agent: &'static dyn Agent, folder: &Path) {
        self.add(AgentRoot::named(agent, absolute(folder)));
    }

    pub(crate) fn to_vec(&self) -> Vec<AgentRoot> {
        self.0.clone()
    }

    fn add(&mut self, new: AgentRoot) {
        if !self.0.iter().any(|root| root.agent.name() == new.agent.name() && root.path == new.path) {
            self.0.push(new);
        }
    }
}

/// A root's path is stored, and `restore` writes to it later.
fn absolute(folder: &Path) -> PathBuf {
    let path = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
    let has_parent_dir = path.components().any(|part| part == std::path::Component::ParentDir);
    let real =
        has_parent_dir.then(|| path.clone()).and_then(|copy| stall::call(&path, move || copy.canonicalize().ok())?);
    real.unwrap_or(path).components().collect()
}
