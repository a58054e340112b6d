//! Which folders to read and how to watch them, according to the options and the settings.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::settings::{AgentName, ExcludeGlob, ProjectGlob};
use super::{Config, Warning, WatchOptions};
use crate::model::{ProjectNames, ProjectSet};
use crate::sync::{AgentRoot, Profiles, Roots, Sources, without_links};
use crate::sys::wsl;
use crate::watch::Exclusions;
use crate::{agents, daemon};

impl Config {
    pub(super) fn roots(&self) -> Vec<AgentRoot> {
        let (mut roots, windows) = (Roots::default(), wsl::windows_environments(&self.environment));
        for &agent in agents::ALL {
            match self.named_roots(AgentName(agent.name())) {
                Some(folders) => folders.iter().for_each(|folder| roots.add_named(agent, folder)),
                None => {
                    roots.add_usual(agent, &self.environment);
                    windows.iter().for_each(|environment| roots.add_existing(agent, environment));
                }
            }
        }
        let mut roots = roots.to_vec();
        self.profiles().add_to(&mut roots);
        roots
    }

    /// Naming an agent's folders turns off the search for its profiles.
    fn profiles(&self) -> Profiles {
        let agents = agents::ALL.iter().copied().filter(|agent| self.named_roots(AgentName(agent.name())).is_none());
        let home = std::path::absolute(self.home()).unwrap_or_else(|_| self.home().to_owned());
        Profiles { home, agents: agents.collect() }
    }

    pub(super) fn sources(&self) -> Result<Sources> {
        Ok(Sources {
            roots: self.roots(),
            profiles: self.profiles(),
            exclusions: self.exclusions(&[])?,
            excluded_projects: self.excluded_projects()?,
            project_names: Some(self.project_names()?),
        })
    }

    /// `more` adds to the globs in the settings.
    fn exclusions(&self, more: &[ExcludeGlob]) -> Result<Exclusions> {
        Ok(Exclusions::new(self.settings.watch.exclude.0.iter().chain(more).map(|glob| glob.0.as_str()))?)
    }

    pub fn excluded_projects(&self) -> Result<ProjectSet> {
        self.project_set(&self.settings.exclude_projects.0)
    }

    fn project_names(&self) -> Result<ProjectNames> {
        let rules =
            self.settings.projects.iter().flat_map(|(glob, name)| self.spellings(glob).map(|it| (it, name.0.clone())));
        Ok(ProjectNames::new(rules.collect())?)
    }

    pub(super) fn project_set(&self, globs: &[ProjectGlob]) -> Result<ProjectSet> {
        Ok(ProjectSet::new(globs.iter().flat_map(|glob| self.spellings(glob)).collect())?)
    }

    /// A pattern as written and, if it leads through a link, with the real folder, which is what agents record.
    fn spellings(&self, glob: &ProjectGlob) -> impl Iterator<Item = String> {
        let pattern = self.environment.expand(Path::new(&glob.0));
        let is_literal = |it: &&Path| it.is_absolute() && !it.to_string_lossy().contains(['*', '?', '[', '{', '\\']);
        let real = pattern.ancestors().find(is_literal).and_then(|folder| {
            let real = without_links(folder).filter(|real| real != folder)?;
            Some(Path::new(&globset::escape(real.to_str()?)).join(pattern.strip_prefix(folder).ok()?))
        });
        [Some(pattern), real].into_iter().flatten().map(|pattern| pattern.to_string_lossy().into_owned())
    }

    pub(super) fn watch_config(&self, options: &WatchOptions) -> Result<daemon::Config> {
        let settings = &self.settings.watch;
        Ok(daemon::Config {
            sources: Sources { exclusions: self.exclusions(&options.exclude)?, ..self.sources()? },
            debounce: options.debounce.or(settings.debounce).map(|debounce| debounce.0),
            max_watches: options.max_watches.or(settings.max_watches),
            poll: options.poll || settings.poll,
            interval: options.interval.or(settings.interval).map(|interval| interval.0),
        })
    }

    /// Warns of each named folder that does not exist, and if none of `roots` does.
    pub(super) fn check_roots(&self, roots: &[AgentRoot]) -> Vec<Warning> {
        let missing = roots
            .iter()
            .filter(|root| self.named_roots(AgentName(root.agent.name())).is_some() && root.is_missing())
            .map(|root| Warning::MissingRoot { agent: root.agent.name(), path: root.path.clone() });
        let none_exists = roots.iter().all(AgentRoot::is_missing);
        missing
            .chain(none_exists.then(|| Warning::NoRoots { settings_file: self.pretty(&self.settings_file) }))
            .collect()
    }

    /// The folders that the options, or else the settings, name for an agent.
    fn named_roots(&self, agent: AgentName) -> Option<Vec<PathBuf>> {
        let in_options = self.options.roots.iter().filter(|root| root.agent == agent);
        let in_options: Vec<_> = in_options.map(|root| self.environment.expand(&root.folder)).collect();
        if !in_options.is_empty() {
            return Some(in_options);
        }
        Some(self.settings.roots.get(&agent)?.0.iter().map(|folder| self.path_in_settings(folder)).collect())
    }
}
