//! Installing the daemon as a service of systemd or launchd.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::push::URL_VARIABLE;
use super::{App, Warning};
use crate::daemon::service::Manager;
use crate::postgres::Address;

/// The daemon that a newly installed service has started.
pub(crate) struct ServiceDaemon {
    pub pid: u32,
    pub roots: usize,
}

impl App {
    pub fn service_file(&self, manager: Manager) -> PathBuf {
        manager.file(self.config.home(), &self.config.config_home)
    }

    /// The text of a service file that runs this program with `arguments`.
    pub fn render_service(&self, manager: Manager, arguments: Vec<OsString>) -> Result<String> {
        manager.render(&self.config.invocation(arguments)?, &self.default_log())
    }

    /// Finds the mistakes that would otherwise show only in the service's log. Call it before installing.
    pub fn check_service(&self) -> Result<Vec<Warning>> {
        let config = self.config.with_settings()?;
        let mut warnings = config.check_roots(&config.sources()?.roots);
        config.tasks(false)?;
        self.create_archive()?;
        let is_set = |variable| config.environment.text(variable).is_some();
        if is_set(URL_VARIABLE) {
            warnings.push(Warning::UrlNotInService { settings_file: config.settings_file.clone() });
        }
        if is_set(Address::PASSWORD_VARIABLE) && config.settings.push.url.is_some() {
            warnings.push(Warning::PasswordNotInService);
        }
        Ok(warnings)
    }

    /// Whether the settings ask for desktop notifications.
    pub fn is_notifying(&self) -> bool {
        self.config.with_settings().is_ok_and(|config| config.settings.watch.notify)
    }

    /// Writes the service file and starts the service. Returns `None` if it started on another archive.
    pub fn install_service(&self, manager: Manager, arguments: Vec<OsString>) -> Result<Option<ServiceDaemon>> {
        let contents = self.render_service(manager, arguments)?;
        let upgrade = || self.create_for_writing().map(drop);
        let state = manager.install(&self.service_file(manager), &contents, &self.config.database, upgrade)?;
        Ok(state.map(|state| ServiceDaemon { pid: state.pid, roots: state.roots_present() }))
    }

    /// Returns whether the service was installed.
    pub fn uninstall_service(&self, manager: Manager) -> Result<bool> {
        manager.uninstall(&self.service_file(manager))
    }
}
