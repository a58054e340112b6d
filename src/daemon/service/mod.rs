//! Installs the daemon as a service, which the system starts at login and keeps running.
//!
//! Both managers are compiled everywhere, and only [`Manager::native`] depends on the platform.

mod launchd;
mod systemd;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Context;

use super::{Invocation, State};
use crate::sys::retry::retry_until;

const START_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, serde::Serialize, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub fn native() -> Self {
        if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd }
    }

    /// Where the service's file belongs. `config` is `XDG_CONFIG_HOME` or its default.
    pub fn file(self, home: &Path, config: &Path) -> PathBuf {
        match self {
            Self::Systemd => config.join("systemd/user").join(systemd::UNIT),
            Self::Launchd => home.join(format!("Library/LaunchAgents/{}.plist", launchd::LABEL)),
        }
    }

    /// The service's file. `log` is for a manager that has no journal.
    pub fn render(self, daemon: &Invocation, log: &Path) -> anyhow::Result<String> {
        let words = std::iter::once(daemon.program.as_os_str())
            .chain(daemon.arguments.iter().map(AsRef::as_ref))
            .map(text)
            .collect::<anyhow::Result<Vec<_>>>()?;
        let variables = (daemon.variables.iter())
            .map(|(name, value)| Ok((*name, text(value)?)))
            .collect::<anyhow::Result<Vec<_>>>()?;
        match self {
            Self::Systemd => systemd::render(&words, &variables),
            Self::Launchd => Ok(launchd::render(&words, &variables, text(log.as_os_str())?)),
        }
    }

    /// Writes the file and restarts the service, replacing any other daemon on the archive. `upgrade` runs in
    /// between, while no daemon does.
    /// Returns `None` if the service uses another archive, which a drop-in or systemd's variables can cause.
    pub fn install(
        self,
        file: &Path,
        contents: &str,
        archive: &Path,
        upgrade: impl FnOnce() -> anyhow::Result<()>,
    ) -> anyhow::Result<Option<State>> {
        match self {
            Self::Systemd => systemd::check_running(),
            Self::Launchd => launchd::check_running(),
        }
        .context("cannot reach your service manager; `wakelog watch` runs without one")?;
        (file.parent().map_or(Ok(()), std::fs::create_dir_all))
            .and_then(|()| std::fs::write(file, contents))
            .with_context(|| format!("{}: cannot write", file.display()))?;

        match self {
            Self::Systemd => systemd::enable_stopped(file),
            Self::Launchd => launchd::unload(),
        }?;
        super::stop(archive)?;
        upgrade()?;
        match self {
            Self::Systemd => systemd::start().map(|()| State::of_running(archive)),
            Self::Launchd => launchd::load(file).and_then(|()| wait_until_watching(archive)).map(Some),
        }
        .with_context(|| format!("the service did not start; {}", self.where_to_look()))
    }

    /// Stops the service and removes its file. Returns whether there was one.
    pub fn uninstall(self, file: &Path) -> anyhow::Result<bool> {
        if !file.exists() {
            return Ok(false);
        }
        match self {
            Self::Systemd => systemd::disable(),
            Self::Launchd => launchd::unload(),
        }?;
        std::fs::remove_file(file).with_context(|| format!("{}: cannot remove", file.display()))?;
        if self == Self::Systemd {
            systemd::reload()?;
        }
        Ok(true)
    }

    fn where_to_look(self) -> &'static str {
        match self {
            Self::Systemd => "`journalctl --user -u wakelog` says why",
            Self::Launchd => "the log beside the archive says why",
        }
    }
}

fn wait_until_watching(archive: &Path) -> anyhow::Result<State> {
    retry_until(START_TIMEOUT, || State::of_running(archive), Option::is_none)
        .with_context(|| format!("it is not watching after {START_TIMEOUT:?}"))
}

fn text(word: &OsStr) -> anyhow::Result<&str> {
    word.to_str().filter(|word| !word.contains(char::is_control)).with_context(|| {
        format!("{word:?}: a service file holds only UTF-8 without control characters; use a link with a plainer name")
    })
}

/// Runs `systemctl` or `launchctl`. An error includes the tool's standard error.
fn run_manager(program: &str, arguments: &[&dyn AsRef<OsStr>]) -> anyhow::Result<()> {
    let output = (Command::new(program).args(arguments).stdin(Stdio::null()).output())
        .with_context(|| format!("cannot run {program}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    anyhow::ensure!(output.status.success(), "{program}: {} ({})", stderr.trim(), output.status);
    Ok(())
}
