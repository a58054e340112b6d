//! The root folders to read, as a caller specifies them.

use std::path::{Path, PathBuf};

use crate::agents::{self, Agent};
use crate::sync::AgentRoot;
use crate::sys::Environment;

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
    /// Every agent's usual folders below a home folder. No environment variable is looked at.
    pub fn in_home(home: impl Into<PathBuf>) -> Self {
        let (environment, mut roots) = (Environment::new(home.into(), []), Self::default());
        agents::ALL.iter().for_each(|&agent| roots.add_usual(agent, &environment));
        roots
    }

    /// Adds a folder: the agent's own, such as a copy of `~/.claude`, or the transcript folder in it.
    pub fn with(mut self, agent: &str, folder: impl AsRef<Path>) -> Result<Self, UnknownAgent> {
        self.add_named(UnknownAgent::check(agent)?, folder.as_ref());
        Ok(self)
    }

    pub(crate) fn add_usual(&mut self, agent: &'static dyn Agent, environment: &Environment) {
        agent.roots(environment).iter().for_each(|folder| self.add(agent, folder));
    }

    pub(crate) fn add_named(&mut self, agent: &'static dyn Agent, folder: &Path) {
        let within = agent
            .root_within_home()
            .filter(|within| !folder.ends_with(within))
            .map(|within| folder.join(within))
            .filter(|within| within.is_dir());
        self.add(agent, within.as_deref().unwrap_or(folder));
    }

    pub(crate) fn to_vec(&self) -> Vec<AgentRoot> {
        self.0.clone()
    }

    fn add(&mut self, agent: &'static dyn Agent, folder: &Path) {
        // The path is made absolute, since it is stored and `restore` writes to it later.
        let has_parent_dir = folder.components().any(|part| part == std::path::Component::ParentDir);
        let path =
            has_parent_dir.then(|| folder.canonicalize().ok()).flatten().or_else(|| std::path::absolute(folder).ok());
        let path: PathBuf = path.as_deref().unwrap_or(folder).components().collect();
        if !self.0.iter().any(|root| root.agent.name() == agent.name() && root.path == path) {
            self.0.push(AgentRoot { agent, path });
        }
    }
}
