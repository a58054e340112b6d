//! The program and variables with which a daemon, wherever it starts, finds the same archive, settings and roots.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf, absolute};

use anyhow::Context;

use super::Config;
use crate::agents;
use crate::daemon::Invocation;
use crate::postgres::Address;
use crate::sys::Environment;

/// The variables are listed by name, because `WAKELOG_PG_URL` shares their prefix and may hold a password.
const OUR_VARIABLES: [&str; 4] = ["WAKELOG_DB", "WAKELOG_CONFIG", "XDG_DATA_HOME", "XDG_CONFIG_HOME"];

impl Config {
    pub(super) fn invocation(&self, arguments: Vec<OsString>) -> anyhow::Result<Invocation> {
        Ok(Invocation { program: program()?, arguments, variables: variables(&self.environment)? })
    }
}

/// A link on `PATH` is preferred to its target, which a package manager moves at each upgrade.
fn program() -> anyhow::Result<PathBuf> {
    let program =
        (std::env::current_exe().and_then(std::fs::canonicalize)).context("cannot tell where this program is")?;
    Ok(search_path()
        .into_iter()
        .map(|folder| folder.join("wakelog"))
        .find(|link| link.canonicalize().is_ok_and(|target| target == program))
        .unwrap_or(program))
}

fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

fn variables(environment: &Environment) -> anyhow::Result<Vec<(&'static str, OsString)>> {
    let mut variables =
        vec![("HOME", absolute(environment.home())?.into()), ("PATH", std::env::join_paths(search_path())?)];
    let of_agents = agents::ALL.iter().flat_map(|agent| agent.variables()).copied();
    for name in of_agents.chain(OUR_VARIABLES).collect::<BTreeSet<_>>() {
        match environment.path(name) {
            // The XDG specification says to ignore a relative path.
            Some(path) if path.is_relative() && name.starts_with("XDG_") => {}
            Some(path) if is_relative_to_cwd(name, &path) => variables.push((name, absolute(path)?.into())),
            Some(path) => variables.push((name, path.into())),
            None => {}
        }
    }
    // The push needs its variables too. Without PGSSLMODE, a service would push with fewer checks than this shell.
    let here = std::env::current_dir().unwrap_or_default();
    let of_push = Address::variables(&here, environment);
    variables.extend(of_push.into_iter().map(|(name, value)| (name, value.into())));
    variables.retain(|(_, value)| !value.is_empty());
    Ok(variables)
}

/// Whether a variable is relative to the working directory. Some are relative to their agent's folder.
fn is_relative_to_cwd(name: &str, path: &Path) -> bool {
    let alone = Environment::new("/".into(), [(name.into(), path.into())]);
    OUR_VARIABLES.contains(&name)
        || agents::ALL.iter().flat_map(|agent| agent.roots(&alone)).any(|root| root.is_relative())
}
