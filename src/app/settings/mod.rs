//! The settings file. Every setting is optional. Values are checked while parsing, so that an error
//! names its line.

mod hooks;
mod monitor;
mod push;
mod values;
mod waste;

use std::collections::BTreeMap;
use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

pub(crate) use hooks::{ConsumerName, HookSettings};
pub(crate) use values::{AgentName, ExcludeGlob, List, Milliseconds, ProjectGlob, ProjectName, Seconds};

use crate::query::usage::UsageSettings;

/// The largest settings file. The limit keeps a wrong path, such as a device, from being read for ever.
const SIZE_LIMIT: u64 = 1 << 20;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub exclude_projects: List<ProjectGlob>,
    /// The name for the sessions that each pattern matches.
    pub projects: BTreeMap<ProjectGlob, ProjectName>,
    /// Folders to read instead of an agent's usual ones.
    pub roots: BTreeMap<AgentName, List<PathBuf>>,
    pub usage: UsageSettings,
    pub watch: WatchSettings,
    pub backup: BackupSettings,
    pub waste: waste::WasteSettings,
    pub monitor: monitor::MonitorSettings,
    #[serde(deserialize_with = "push::PushSettings::read")]
    pub push: push::PushSettings,
    pub hooks: BTreeMap<ConsumerName, HookSettings>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WatchSettings {
    pub debounce: Option<Milliseconds>,
    pub max_watches: Option<usize>,
    pub exclude: List<ExcludeGlob>,
    pub poll: bool,
    pub interval: Option<Seconds>,
    pub notify: bool,
    long_turn: Option<Seconds>,
}

impl WatchSettings {
    pub fn long_turn(&self) -> Duration {
        self.long_turn.map_or(Duration::from_secs(60), |seconds| seconds.0)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct BackupSettings {
    pub folder: Option<PathBuf>,
    keep: Option<NonZero<usize>>,
}

impl BackupSettings {
    pub fn keep(&self) -> usize {
        self.keep.map_or(3, NonZero::get)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{}: cannot read the settings: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{}: line {line}: {message}", path.display())]
    Invalid { path: PathBuf, line: usize, message: String },
}

impl Settings {
    /// A file that was asked for by name must exist; the usual one need not.
    pub fn load(path: &Path, is_required: bool) -> Result<Self, Error> {
        let text = match read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !is_required => {
                return Ok(Self::default());
            }
            read => read.map_err(|cause| Error::Read { path: path.to_owned(), cause })?,
        };
        // The error leaves out the line's text, which may hold a password.
        toml::from_str(&text).map_err(|error: toml::de::Error| {
            let before = text.as_bytes().get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
            Error::Invalid {
                path: path.to_owned(),
                line: 1 + memchr::memchr_iter(b'\n', before).count(),
                message: error.message().to_owned(),
            }
        })
    }
}

fn read(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(io::Read::take(std::fs::File::open(path)?, SIZE_LIMIT + 1))?;
    if text.len() as u64 > SIZE_LIMIT {
        return Err(io::Error::other("it is larger than the limit of 1 MiB"));
    }
    Ok(text)
}
