//! Flags, variables and settings, resolved once into what every command needs.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::BadUsage;
use super::sync::sync_with_progress;
use super::terminal::{clean_line, tell};
use crate::agents::{self, Environment};
use crate::archive::Roots;
use crate::daemon::{self, Lock};
use crate::model::ProjectSet;
use crate::settings::{AgentName, ExcludeGlob, ProjectGlob, Settings, UsageSettings};
use crate::store::Store;
use crate::sync::Sources;
use crate::wake::Bell;
use crate::watch::Exclusions;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct GlobalArgs {
    /// The archive to use; reading it does not sync it [default: $WAKELOG_DB, else ~/.local/share/wakelog/sessions.db]
    #[arg(long, global = true, value_name = "FILE")]
    pub db: Option<PathBuf>,
    /// The settings to use [default: $WAKELOG_CONFIG, else ~/.config/wakelog/config.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Read this folder instead of the agent's usual ones; may be repeated
    #[arg(long, global = true, value_name = "AGENT=DIR")]
    pub root: Vec<RootArg>,
    /// Read the archive as it is, without syncing first
    #[arg(long, global = true)]
    pub no_sync: bool,
    /// Print JSON: one object, or one object a line for a list
    #[arg(long, global = true)]
    pub json: bool,
    /// Log why each path was watched, skipped, polled or synced
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Clone)]
pub(super) struct RootArg {
    pub agent: AgentName,
    pub folder: PathBuf,
}

impl FromStr for RootArg {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        match text.split_once('=') {
            Some((agent, folder)) if !folder.is_empty() => Ok(Self { agent: agent.parse()?, folder: folder.into() }),
            _ => anyhow::bail!("expected AGENT=DIR, such as claude=/backup/.claude"),
        }
    }
}

#[derive(Clone)]
pub(super) struct Context {
    pub global: GlobalArgs,
    pub environment: Environment,
    pub database: PathBuf,
    pub settings_file: PathBuf,
    /// A settings file that was asked for by name must exist.
    settings_file_is_named: bool,
    pub settings: Settings,
}

impl Context {
    /// Finds the archive and the settings file, and leaves the settings at their defaults.
    pub fn new(global: GlobalArgs) -> anyhow::Result<Self> {
        let home = std::env::home_dir()
            .ok_or_else(|| BadUsage("cannot tell where your home folder is; set HOME".to_owned()))?;
        let environment = Environment::new(home, std::env::vars_os());
        let chosen = |flag: &Option<PathBuf>, variable| {
            flag.as_deref().map(|path| environment.expand(path)).or_else(|| environment.path(variable))
        };
        // The XDG specification says that a relative path in its variables is to be ignored.
        let usual = |variable, default| {
            environment
                .path(variable)
                .filter(|path| path.is_absolute())
                .unwrap_or_else(|| environment.home().join(default))
        };

        let database = chosen(&global.db, "WAKELOG_DB")
            .unwrap_or_else(|| usual("XDG_DATA_HOME", ".local/share").join("wakelog/sessions.db"));
        let named = chosen(&global.config, "WAKELOG_CONFIG");
        let settings_file = std::path::absolute(
            named.clone().unwrap_or_else(|| usual("XDG_CONFIG_HOME", ".config").join("wakelog/config.toml")),
        )?;
        Ok(Self {
            global,
            environment,
            database: std::path::absolute(database)?,
            settings_file,
            settings_file_is_named: named.is_some(),
            settings: Settings::default(),
        })
    }

    /// The same, with the settings as their file has them now.
    pub fn with_settings(&self) -> anyhow::Result<Self> {
        let settings = Settings::load(&self.settings_file, self.settings_file_is_named)?;
        Ok(Self { settings, ..self.clone() })
    }

    pub fn json(&self) -> bool {
        self.global.json
    }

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
            exclusions: Exclusions::new(Exclusions::DEFAULT_GLOBS.into_iter().chain(globs))?,
            excluded_projects: self.project_set(&self.settings.exclude_projects.0)?,
        })
    }

    pub fn project_set(&self, globs: &[ProjectGlob]) -> anyhow::Result<ProjectSet> {
        Ok(ProjectSet::new(
            globs
                .iter()
                .map(|glob| self.environment.expand(Path::new(&glob.0)).to_string_lossy().into_owned())
                .collect(),
        )?)
    }

    /// The folders that flags, or else the settings, give an agent.
    pub fn named_roots(&self, agent: AgentName) -> Option<Vec<PathBuf>> {
        let flagged: Vec<_> = self
            .global
            .root
            .iter()
            .filter(|root| root.agent == agent)
            .map(|root| self.environment.expand(&root.folder))
            .collect();
        if !flagged.is_empty() {
            return Some(flagged);
        }
        let settings_folder = self.settings_file.parent()?;
        Some(
            self.settings
                .roots
                .get(&agent)?
                .0
                .iter()
                .map(|folder| settings_folder.join(self.environment.expand(folder)))
                .collect(),
        )
    }

    /// With the price table's path made whole.
    pub fn usage_settings(&self) -> UsageSettings {
        let mut usage = self.settings.usage.clone();
        let folder = self.settings_file.parent().unwrap_or(Path::new("/"));
        usage.price_table = usage.price_table.map(|table| folder.join(self.environment.expand(&table)));
        usage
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

    /// Opens the archive for a command that reads it, after a sync unless a daemon sees to that.
    pub fn open(&self) -> anyhow::Result<Store> {
        let store = self.open_as_is()?;
        if self.may_sync() && Lock::holder(&self.database, Lock::DAEMON).is_none() {
            match sync_with_progress(self, &store) {
                Ok(synced) if synced.report.damaged_lines > 0 => {
                    tracing::warn!("skipped some damaged lines; `wakelog status` says where")
                }
                Ok(_) => {}
                // What is stored can still be read, and a full disk is when that matters most.
                Err(error) => tracing::warn!("not synced: {error:#}"),
            }
        }
        Ok(store)
    }

    /// Opens the archive without syncing it. One that is named by `--db` must exist.
    pub fn open_as_is(&self) -> anyhow::Result<Store> {
        Ok(if self.global.db.is_some() { Store::open(&self.database) } else { Store::create(&self.database) }?)
    }

    /// For `--follow`: keeps the archive current, and rings at each commit until a signal stops it.
    pub fn follow(&self) -> anyhow::Result<Bell> {
        daemon::follow(&self.database, self.may_sync().then(|| self.watch_config(&[])).transpose()?)
    }

    pub fn may_sync(&self) -> bool {
        !self.global.no_sync && self.global.db.is_none()
    }

    /// A path as a person would write it, safe to print.
    pub fn pretty(&self, path: &Path) -> String {
        let short = path.strip_prefix(self.environment.home()).map(|below| Path::new("~").join(below));
        clean_line(&short.as_deref().unwrap_or(path).to_string_lossy()).into_owned()
    }

    /// Warns of named folders that do not exist. If no folder does, says where it looked.
    pub fn explain_missing_roots(&self, sources: &Sources) {
        for root in sources
            .roots
            .iter()
            .filter(|root| self.named_roots(AgentName(root.agent.name())).is_some() && !root.path.is_dir())
        {
            tracing::warn!(
                "{}: there is no such folder, so nothing is read from it for {}",
                root.path.display(),
                root.agent.name()
            );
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
}
