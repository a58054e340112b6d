//! What to take in and how to watch it, by the flags and the settings.

use std::path::{Path, PathBuf};

use super::Context;
use crate::agents;
use crate::app::settings::{AgentName, ExcludeGlob, ProjectGlob};
use crate::daemon;
use crate::model::ProjectSet;
use crate::sync::Roots;
use crate::sync::Sources;
use crate::ui::cli::terminal::tell;
use crate::watch::Exclusions;

impl Context {
    /// What to take in. `exclude` adds to the globs of the settings.
    pub fn sources(&self, exclude: &[ExcludeGlob]) -> anyhow::Result<Sources> {
        let mut roots = Roots::default();
        for &agent in agents::ALL {
            match self.named_roots(AgentName(agent.name())) {
                Some(folders) => folders.iter().for_each(|folder| roots.add_named(agent, folder)),
                None => roots.add_usual(agent, &self.environment),
            }
        }
        let globs = self.settings.watch.exclude.0.iter().chain(exclude).map(|glob| glob.0.as_str());
        Ok(Sources {
            roots: roots.to_vec(),
            exclusions: Exclusions::new(Exclusions::DEFAULT_GLOBS.iter().copied().chain(globs))?,
            excluded_projects: self.project_set(&self.settings.exclude_projects.0)?,
        })
    }

    pub fn project_set(&self, globs: &[ProjectGlob]) -> anyhow::Result<ProjectSet> {
        let expanded = |glob: &ProjectGlob| self.environment.expand(Path::new(&glob.0)).to_string_lossy().into_owned();
        Ok(ProjectSet::new(globs.iter().map(expanded).collect())?)
    }

    /// How the settings say to watch.
    pub fn watch_config(&self, exclude: &[ExcludeGlob]) -> anyhow::Result<daemon::Config> {
        let watch = &self.settings.watch;
        Ok(daemon::Config {
            sources: self.sources(exclude)?,
            debounce: watch.debounce.map(|debounce| debounce.0),
            max_watches: watch.max_watches,
            poll: watch.poll,
            interval: watch.interval.map(|interval| interval.0),
        })
    }

    /// Warns of named folders that do not exist. If no folder does, says where it looked.
    pub fn explain_missing_roots(&self, sources: &Sources) {
        for root in sources.roots.iter().filter(|root| !root.path.is_dir()) {
            let (agent, path) = (root.agent.name(), root.path.display());
            if self.named_roots(AgentName(agent)).is_some() {
                tracing::warn!("{path}: there is no such folder, so nothing is read from it for {agent}");
            }
        }
        if sources.roots.iter().any(|root| root.path.exists()) {
            return;
        }
        tell("No agent's folder was found. wakelog looked in:");
        for roots in sources.roots.chunk_by(|one, next| one.agent.name() == next.agent.name()) {
            let more = if roots.len() > 1 { format!(" and {} more", roots.len() - 1) } else { String::new() };
            tell(format_args!("  {:12} {}{more}", roots[0].agent.name(), self.pretty(&roots[0].path)));
        }
        tell(format_args!("Add one with --root AGENT=DIR, or under [roots] in {}.", self.pretty(&self.settings_file)));
    }

    /// The folders that flags, or else the settings, give an agent.
    fn named_roots(&self, agent: AgentName) -> Option<Vec<PathBuf>> {
        let flagged = self.global.root.iter().filter(|root| root.agent == agent);
        let flagged: Vec<_> = flagged.map(|root| self.environment.expand(&root.folder)).collect();
        if !flagged.is_empty() {
            return Some(flagged);
        }
        Some(self.settings.roots.get(&agent)?.0.iter().map(|folder| self.path_in_settings(folder)).collect())
    }
}
