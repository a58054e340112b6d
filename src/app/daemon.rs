//! Running, starting and stopping the daemon.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::{App, ExcludeGlob, Milliseconds, Seconds, Warning};
use crate::daemon::background::{self, Started};
use crate::daemon::{self, Host, Setup, State};
use crate::store::Store;
use crate::sync::Report;
use crate::sys::sidecar::beside;

/// How to watch. Whatever is not set here comes from the settings.
#[derive(Clone, Default)]
pub(crate) struct WatchOptions {
    pub debounce: Option<Milliseconds>,
    pub max_watches: Option<usize>,
    /// Adds to the globs in the settings.
    pub exclude: Vec<ExcludeGlob>,
    pub poll: bool,
    pub interval: Option<Seconds>,
    pub notify: bool,
}

/// What the daemon needs of the process that runs it.
pub(crate) trait DaemonHost {
    /// The file that the process logs to, if any.
    fn log(&self) -> Option<&Path>;

    /// Called once every root is watched.
    fn ready(&self) -> Result<()>;

    /// Called at the start and at each reload.
    fn warn(&self, warnings: &[Warning], is_reload: bool);
}

pub(crate) enum DaemonStart {
    Watching {
        pid: u32,
        roots: usize,
        /// Whether any folder is polled for a reason that the person could remove.
        has_avoidable_polling: bool,
        warnings: Vec<Warning>,
    },
    /// The daemon has written its error to our standard error.
    Failed(ExitStatus),
}

/// What a daemon did from start to stop.
#[derive(Clone, Copy)]
pub(crate) struct DaemonRun {
    pub duration: SignedDuration,
    pub report: Report,
}

pub(crate) struct StoppedDaemon {
    pub pid: u32,
    /// `None` if the daemon ended without saving a report.
    pub run: Option<DaemonRun>,
}

impl App {
    /// Makes this process the daemon until SIGINT or SIGTERM. The process must exit afterwards.
    pub fn run_daemon(&self, options: &WatchOptions, host: &impl DaemonHost) -> Result<DaemonRun> {
        let setup = self.daemon_setup(options)?;
        host.warn(&self.config.check_roots(&setup.config.sources.roots), false);
        let mut progress = (self.config.options.upgrade_progress)();
        Store::create(&self.config.database)?.upgrade(&mut move |done| {
            daemon::extend_start_timeout();
            progress(done);
        })?;
        let state = daemon::run(&self.config.database, setup, &Reloader { app: self, options, host })?;
        Ok(DaemonRun { duration: Timestamp::now().duration_since(state.started_at), report: state.report })
    }

    /// Starts this program again with `arguments`, and returns once that process is watching or has ended.
    pub fn start_daemon(&self, arguments: Vec<OsString>) -> Result<DaemonStart> {
        // The upgrade runs here, where its progress can be shown.
        self.create_for_writing()?;
        let pid = match background::start(self.config.invocation(arguments)?)? {
            Started::Watching { pid } => pid,
            Started::Failed(status) => return Ok(DaemonStart::Failed(status)),
        };
        let state = State::last(&self.config.database).unwrap_or_default();
        Ok(DaemonStart::Watching {
            pid,
            roots: state.roots_present(),
            has_avoidable_polling: state.coverage.polled.iter().any(|polled| polled.cause.remedy().is_some()),
            warnings: self.config.check_roots(&self.config.roots()),
        })
    }

    /// Stops the daemon and waits until it has gone. Returns `None` if none was running.
    pub fn stop_daemon(&self) -> Result<Option<StoppedDaemon>> {
        let Some(pid) = daemon::stop(&self.config.database)? else { return Ok(None) };
        let run = State::last(&self.config.database).filter(|state| state.pid == pid).and_then(|state| {
            Some(DaemonRun { duration: state.stopped_at?.duration_since(state.started_at), report: state.report })
        });
        Ok(Some(StoppedDaemon { pid, run }))
    }

    /// Where a daemon logs if it has neither a terminal nor a journal.
    pub fn default_log(&self) -> PathBuf {
        beside(&self.config.database, ".log")
    }

    fn daemon_setup(&self, options: &WatchOptions) -> Result<Setup> {
        Ok(Setup { config: self.config.watch_config(options)?, tasks: self.config.tasks(options.notify)? })
    }
}

/// Adds reloading of the settings to a [`DaemonHost`].
struct Reloader<'a, H> {
    app: &'a App,
    options: &'a WatchOptions,
    host: &'a H,
}

impl<H: DaemonHost> Host for Reloader<'_, H> {
    fn log(&self) -> Option<&Path> {
        self.host.log()
    }

    fn ready(&self) -> Result<()> {
        self.host.ready()
    }

    fn reload(&self) -> Result<Setup> {
        let app = self.app.with_settings()?;
        let setup = app.daemon_setup(self.options)?;
        self.host.warn(&app.config.check_roots(&setup.config.sources.roots), true);
        Ok(setup)
    }
}
