//! The home folder and variables from which agents work out their roots.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub(crate) struct Environment {
    home: PathBuf,
    variables: HashMap<OsString, OsString>,
}

impl Environment {
    pub fn new(home: PathBuf, variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self { home, variables: variables.into_iter().filter(|(_, value)| !value.is_empty()).collect() }
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The same home folder, with only these of the variables.
    pub fn with_only(&self, names: &[&str]) -> Self {
        let kept = names.iter().filter_map(|name| self.variables.get_key_value(std::ffi::OsStr::new(name)));
        Self::new(self.home.clone(), kept.map(|(name, value)| (name.clone(), value.clone())))
    }

    /// The text of a variable that is set and not empty.
    pub fn text(&self, variable: &str) -> Option<&str> {
        self.variables.get(std::ffi::OsStr::new(variable))?.to_str()
    }

    /// The path in a variable that is set and not empty.
    pub fn path(&self, variable: &str) -> Option<PathBuf> {
        self.variables.get(std::ffi::OsStr::new(variable)).map(|value| self.expand(Path::new(value)))
    }

    /// The path in `variable`, else `default` below the home folder.
    pub fn path_or(&self, variable: &str, default: &str) -> PathBuf {
        self.path(variable).unwrap_or_else(|| self.home.join(default))
    }

    /// Expands a leading `~`. No shell has expanded one that was quoted or came from a file.
    pub fn expand(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.home.join(rest))
    }
}
