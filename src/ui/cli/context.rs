//! The application as a command uses it: with a progress bar, printed warnings and signal handling.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;

use super::global::GlobalArgs;
use super::terminal::{upgrade_progress, with_progress_bar};
use crate::app::{App, CommitWaiter, Options, Refresh, View, Warning, commit_channel};
use crate::model::secrets::Secrets;
use crate::sys::signals::{STOP, on_signals};

/// The time left to stop cleanly after a second signal. A terminal and a parent process may each send one.
const EXIT_DELAY: Duration = Duration::from_secs(2);

pub(super) struct Context {
    pub app: App,
    json: bool,
    verbosity: u8,
}

impl Context {
    pub fn new(
        GlobalArgs { db, config, root, no_sync, json, verbose }: GlobalArgs,
        settings: bool,
        team: bool,
    ) -> Result<Self> {
        let app =
            App::new(Options { database: db, settings_file: config, roots: root, no_sync, team, upgrade_progress })?;
        Ok(Self { app: if settings { app.with_settings()? } else { app }, json, verbosity: verbose })
    }

    pub fn json(&self) -> bool {
        self.json
    }

    /// Opens the archive with nothing masked, after a sync unless a daemon runs.
    pub fn read(&self) -> Result<View> {
        self.read_with(Secrets::Revealed)
    }

    pub fn read_with(&self, secrets: Secrets) -> Result<View> {
        let view = with_progress_bar(|progress| self.app.read(Refresh::Wait(progress), secrets))?;
        self.warn(&view.warnings);
        Ok(view)
    }

    /// Like [`read`](Self::read), without the sync.
    pub fn read_as_stored(&self) -> Result<View> {
        self.app.read(Refresh::Later, Secrets::Revealed)
    }

    /// Syncs unless a daemon runs, for a command that needs no [`View`].
    pub fn refresh(&self) -> Result<()> {
        self.read().map(drop)
    }

    /// Like [`read`](Self::read), with a waiter that SIGINT and SIGTERM stop.
    ///
    /// With `follow`, the archive is kept current and a signal is the normal way to end.
    pub fn read_with_waiter(&self, follow: bool) -> Result<(View, CommitWaiter)> {
        // A signal during the first sync exits at once: nothing is printed yet, and a sync can stop anywhere.
        let exits_at_once = Arc::new(AtomicBool::new(follow));
        for signal in STOP.into_iter().filter(|_| follow) {
            signal_hook::flag::register_conditional_shutdown(signal as i32, 0, Arc::clone(&exits_at_once))?;
        }
        let view = self.read()?;
        let (notifier, commits) = if follow { self.app.subscribe()? } else { commit_channel() };
        let mut notifier = Some(notifier);
        on_signals(&STOP, move |signal| {
            // A second signal ends a process that is stuck, say on a pipe that nobody reads.
            if notifier.take().is_none() {
                std::thread::sleep(EXIT_DELAY);
                std::process::exit(128 + signal as i32);
            }
        })?;
        exits_at_once.store(false, Ordering::SeqCst);
        Ok((view, commits))
    }

    pub fn warn(&self, warnings: &[Warning]) {
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }

    /// The arguments of a `wakelog watch --no-daemon` that has this command's global flags.
    pub fn daemon_arguments(&self) -> Result<Vec<OsString>> {
        Ok([vec!["watch".into(), "--no-daemon".into()], self.global_arguments()?].concat())
    }

    /// This command's global flags, with absolute paths, for another run of the program.
    pub fn global_arguments(&self) -> Result<Vec<OsString>> {
        let (config, mut arguments) = (self.app.config(), Vec::<OsString>::new());
        if config.options.database.is_some() {
            arguments.extend(["--db".into(), config.database.clone().into()]);
        }
        if config.options.settings_file.is_some() {
            arguments.extend(["--config".into(), config.settings_file.clone().into()]);
        }
        for root in &config.options.roots {
            let mut value = OsString::from(format!("{}=", root.agent.0));
            value.push(config.absolute(&root.folder)?);
            arguments.extend(["--root".into(), value]);
        }
        arguments.extend((0..self.verbosity).map(|_| "--verbose".into()));
        Ok(arguments)
    }

    /// The settings file's path, ready to print.
    pub fn settings_file(&self) -> String {
        self.pretty(&self.app.config().settings_file)
    }

    pub fn pretty(&self, path: &Path) -> String {
        self.app.config().pretty(path)
    }
}
