//! Options, environment variables and the settings file, resolved once.

use std::io;
use std::path::{Path, PathBuf, absolute};
use std::str::FromStr;

use anyhow::{Result, bail, ensure};

use super::InvalidInput;
use super::settings::{AgentName, Settings};
use crate::model::text::clean_line;
use crate::query::usage::UsageSettings;
use crate::sys::Environment;

/// What the person chose for this run. Each choice overrides the variables and the settings.
#[derive(Clone)]
pub(crate) struct Options {
    /// Reading a named archive never syncs it, because it may be a backup.
    pub database: Option<PathBuf>,
    pub settings_file: Option<PathBuf>,
    pub roots: Vec<NamedRoot>,
    pub no_sync: bool,
    /// Reads answer from the team's server, and leave the archive alone.
    pub team: bool,
    /// Makes a progress callback for an upgrade. It gets the share that is done, and is dropped at the end.
    pub upgrade_progress: fn() -> Box<dyn FnMut(f64)>,
}

/// A folder to read instead of an agent's usual ones.
#[derive(Clone)]
pub(crate) struct NamedRoot {
    pub agent: AgentName,
    pub folder: PathBuf,
}

impl FromStr for NamedRoot {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('=') {
            Some((agent, folder)) if !folder.is_empty() => Ok(Self { agent: agent.parse()?, folder: folder.into() }),
            _ => bail!("expected AGENT=DIR, such as claude=/backup/.claude"),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Config {
    pub options: Options,
    pub database: PathBuf,
    pub settings_file: PathBuf,
    /// A settings file that was named must exist. The usual one need not.
    settings_file_is_named: bool,
    pub(super) settings: Settings,
    pub(super) environment: Environment,
    /// `XDG_CONFIG_HOME`, else `~/.config`.
    pub(super) config_home: PathBuf,
    /// The usual archive's folder, which also has what all archives share.
    pub data_folder: PathBuf,
    /// Where an update saves the price table. Every archive uses the same one.
    pub(super) downloaded_prices: PathBuf,
}

impl Config {
    pub(super) fn new(options: Options) -> Result<Self> {
        let home = std::env::home_dir()
            .ok_or_else(|| InvalidInput("cannot tell where your home folder is; set HOME".to_owned()))?;
        let environment = Environment::new(home, std::env::vars_os());
        let named = |option: &Option<PathBuf>, variable| {
            option.as_deref().map(|path| environment.expand(path)).or_else(|| environment.path(variable))
        };
        // The XDG specification says to ignore a relative path in its variables.
        let xdg_folder = |variable, default| {
            environment
                .path(variable)
                .filter(|path| path.is_absolute())
                .unwrap_or_else(|| environment.home().join(default))
        };

        let data_folder = xdg_folder("XDG_DATA_HOME", ".local/share").join("wakelog");
        let database = named(&options.database, "WAKELOG_DB").unwrap_or_else(|| data_folder.join("sessions.db"));
        ensure!(
            !database.to_string_lossy().contains("://"),
            InvalidInput("the archive is a file, not a URL; `wakelog push` takes a server".to_owned())
        );
        ensure!(!database.is_dir(), "{}: this is a folder; name a file in it, such as sessions.db", database.display());
        let settings_file = named(&options.settings_file, "WAKELOG_CONFIG");
        let config_home = xdg_folder("XDG_CONFIG_HOME", ".config");
        Ok(Self {
            options,
            database: absolute(database)?,
            settings_file_is_named: settings_file.is_some(),
            settings_file: absolute(settings_file.unwrap_or_else(|| config_home.join("wakelog/config.toml")))?,
            settings: Settings::default(),
            environment,
            config_home,
            downloaded_prices: data_folder.join("prices.json"),
            data_folder,
        })
    }

    pub(super) fn with_settings(&self) -> Result<Self> {
        let settings = Settings::load(&self.settings_file, self.settings_file_is_named)?;
        Ok(Self { settings, ..self.clone() })
    }

    pub fn home(&self) -> &Path {
        self.environment.home()
    }

    /// A path for people: the home folder is shortened to `~`, and it is safe to print.
    pub fn pretty(&self, path: &Path) -> String {
        let short = path.strip_prefix(self.home()).map(|below| Path::new("~").join(below));
        clean_line(&short.as_deref().unwrap_or(path).to_string_lossy()).into_owned()
    }

    /// Expands a leading `~` in a path that a person typed, and makes the path absolute.
    pub fn absolute(&self, typed: &Path) -> io::Result<PathBuf> {
        absolute(self.environment.expand(typed))
    }

    /// Whether a read may sync the archive first.
    pub fn may_sync(&self) -> bool {
        !self.options.no_sync && self.options.database.is_none()
    }

    /// The folder that relative paths in the settings start from.
    pub(super) fn settings_folder(&self) -> &Path {
        self.settings_file.parent().unwrap_or(&self.settings_file)
    }

    pub(super) fn path_in_settings(&self, path: &Path) -> PathBuf {
        self.settings_folder().join(self.environment.expand(path))
    }

    /// The `[usage]` section, with the price table's path made absolute.
    pub(super) fn usage_settings(&self) -> UsageSettings {
        let mut usage = self.settings.usage.clone();
        usage.price_table = usage.price_table.map(|table| self.path_in_settings(&table));
        usage
    }
}
