//! Flags, variables and settings, resolved once into what every command needs.

mod archive;
mod global;
mod sources;

use std::path::{Path, PathBuf};

pub(super) use self::global::GlobalArgs;
use super::BadUsage;
use super::terminal::clean_line;
use crate::app::settings::Settings;
use crate::query::usage::UsageSettings;
use crate::sys::Environment;

#[derive(Clone)]
pub(super) struct Context {
    pub global: GlobalArgs,
    pub environment: Environment,
    pub database: PathBuf,
    /// `~/.config`, or what stands for it.
    pub config_home: PathBuf,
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
        if database.to_string_lossy().contains("://") {
            return Err(BadUsage("the archive is a file, not a URL; `wakelog push` takes a server".to_owned()).into());
        }
        anyhow::ensure!(
            !database.is_dir(),
            "{}: this is a folder; name a file in it, such as sessions.db",
            database.display()
        );
        let (named, config_home) = (chosen(&global.config, "WAKELOG_CONFIG"), usual("XDG_CONFIG_HOME", ".config"));
        let settings_file =
            std::path::absolute(named.clone().unwrap_or_else(|| config_home.join("wakelog/config.toml")))?;
        Ok(Self {
            global,
            environment,
            database: std::path::absolute(database)?,
            config_home,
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

    /// Where a relative path in the settings starts from.
    pub fn settings_folder(&self) -> &Path {
        self.settings_file.parent().unwrap_or(&self.settings_file)
    }

    fn path_in_settings(&self, path: &Path) -> PathBuf {
        self.settings_folder().join(self.environment.expand(path))
    }

    /// With the price table's path made whole.
    pub fn usage_settings(&self) -> UsageSettings {
        let mut usage = self.settings.usage.clone();
        usage.price_table = usage.price_table.map(|table| self.path_in_settings(&table));
        usage
    }

    /// A path as a person would write it, safe to print.
    pub fn pretty(&self, path: &Path) -> String {
        let short = path.strip_prefix(self.environment.home()).map(|below| Path::new("~").join(below));
        clean_line(&short.as_deref().unwrap_or(path).to_string_lossy()).into_owned()
    }
}
