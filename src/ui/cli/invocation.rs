//! This command's archive, settings and roots, put so that a daemon started elsewhere finds the same.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf, absolute};

use anyhow::Context as _;

use super::Context;
use crate::agents;
use crate::daemon::Invocation;
use crate::postgres::Address;
use crate::sys::Environment;
use crate::sys::sidecar::beside;

/// By name and not by prefix, because `WAKELOG_PG_URL` may hold a password.
const OUR_VARIABLES: [&str; 4] = ["WAKELOG_DB", "WAKELOG_CONFIG", "XDG_DATA_HOME", "XDG_CONFIG_HOME"];

/// `wakelog watch --no-daemon`, with every path absolute.
pub(super) fn of_daemon(context: &Context) -> anyhow::Result<Invocation> {
    let mut arguments: Vec<OsString> = vec!["watch".into(), "--no-daemon".into()];
    if context.global.db.is_some() {
        arguments.extend(["--db".into(), context.database.clone().into()]);
    }
    if context.global.config.is_some() {
        arguments.extend(["--config".into(), context.settings_file.clone().into()]);
    }
    for root in &context.global.root {
        let mut value = OsString::from(format!("{}=", root.agent.0));
        value.push(absolute(context.environment.expand(&root.folder))?);
        arguments.extend(["--root".into(), value]);
    }
    arguments.extend((0..context.global.verbose).map(|_| "--verbose".into()));
    Ok(Invocation { program: program()?, arguments, variables: variables(&context.environment)? })
}

/// Where a daemon logs if it has neither a terminal nor a journal.
pub(super) fn usual_log(context: &Context) -> PathBuf {
    beside(&context.database, ".log")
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
    let theirs = agents::ALL.iter().flat_map(|agent| agent.variables()).copied();
    for name in theirs.chain(OUR_VARIABLES).collect::<BTreeSet<_>>() {
        match environment.path(name) {
            // The XDG specification says that such a value is to be ignored.
            Some(path) if path.is_relative() && name.starts_with("XDG_") => {}
            Some(path) if starts_from_here(name, &path) => variables.push((name, absolute(path)?.into())),
            Some(path) => variables.push((name, path.into())),
            None => {}
        }
    }
    // Without PGSSLMODE, say, a service would push with fewer checks than this shell does.
    let here = std::env::current_dir().unwrap_or_default();
    let of_push = Address::variables(&here, environment);
    variables.extend(of_push.into_iter().map(|(name, value)| (name, value.into())));
    variables.retain(|(_, value)| !value.is_empty());
    Ok(variables)
}

/// Whether a variable is relative to the working directory. Some are relative to their agent's folder.
fn starts_from_here(name: &str, path: &Path) -> bool {
    let alone = Environment::new("/".into(), [(name.into(), path.into())]);
    OUR_VARIABLES.contains(&name)
        || agents::ALL.iter().flat_map(|agent| agent.roots(&alone)).any(|root| root.is_relative())
}
