//! Runs the daemon: takes the lock, drives the live loop, and publishes its state.

use std::path::Path;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};
use jiff::Timestamp;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use sd_notify::NotifyState;

use super::State;
use super::live::{Config, Live, LoopEvent};
use super::program::Program;
use super::rescue::{CHECK_INTERVAL, rescue_if_replaced};
use super::state::RootInUse;
use super::supervisor::{Watchdog, notify};
use super::tasks::{Prepared, Tasks};
use crate::daemon::BackgroundTask;
use crate::store::Store;
use crate::sync::{AgentRoot, Report};
use crate::sys::lock::Lock;
use crate::sys::signals::{RELOAD, RESCAN, STOP, on_signals};

/// The limit on open files to ask for. macOS allows 256 by default, and its watch budget depends on this limit.
const OPEN_FILES: u64 = 4096;

/// The parts of the daemon that depend on the settings.
pub(crate) struct Setup {
    pub config: Config,
    pub tasks: Vec<Box<dyn BackgroundTask>>,
}

/// The program that runs a daemon.
pub(crate) trait Host {
    /// The log file, if any.
    fn log(&self) -> Option<&Path>;

    /// Called once every root is watched, before anything is read or any task runs.
    fn ready(&self) -> anyhow::Result<()>;

    /// Reads the settings again.
    fn reload(&self) -> anyhow::Result<Setup>;
}

pub(super) enum Control {
    /// Another process has changed the archive.
    Rescan,
    Reload,
    /// A task has stopped with this error message.
    TaskFailed(String),
    Stop,
}

struct Daemon<'s> {
    store: &'s Store,
    live: Live<'s>,
    tasks: Tasks,
    state: State,
}

/// Runs until SIGINT or SIGTERM, and returns the final state. The process must then exit.
pub(crate) fn run(archive: &Path, setup: Setup, host: &impl Host) -> anyhow::Result<State> {
    let (sender, controls) = crossbeam_channel::unbounded();
    // Install the handlers first, because other processes may send signals as soon as the lock is held.
    forward_signals(sender.clone())?;
    raise_open_file_limit();
    let store = Store::create(archive)?;
    Lock::take_for_daemon(archive)?;

    let mut state = State {
        pid: std::process::id(),
        program: Program::running(),
        started_at: Timestamp::now(),
        log: host.log().map(|log| log.display().to_string()),
        ..State::default()
    };
    let prepared = Prepared::new(setup.tasks, &store)?;
    let live = watch(&store, setup.config, &mut state)?;
    let mut daemon = Daemon { store: &store, live, tasks: Tasks::new(sender), state };
    daemon.announce("watching");
    host.ready()?;
    daemon.tasks.replace(prepared);

    let outcome = daemon.serve(&controls, host);
    let outcome = rescue_if_replaced(&store).and(outcome);
    let Daemon { mut state, .. } = daemon;
    state.stopped_at = Some(Timestamp::now());
    state.error = outcome.as_ref().err().map(|error| format!("{error:#}"));
    state.save(archive);
    outcome.map(|()| state)
}

fn forward_signals(controls: Sender<Control>) -> anyhow::Result<()> {
    let mut interrupted = false;
    on_signals(&[STOP[0], STOP[1], RESCAN, RELOAD], move |signal| {
        // A second Ctrl-C ends a daemon that hangs.
        if signal == Signal::SIGINT && std::mem::replace(&mut interrupted, true) {
            std::process::exit(128 + signal as i32);
        }
        drop(controls.send(match signal {
            RESCAN => Control::Rescan,
            RELOAD => Control::Reload,
            _ => Control::Stop,
        }))
    })
}

fn raise_open_file_limit() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && let Err(error) = setrlimit(Resource::RLIMIT_NOFILE, soft.max(OPEN_FILES).min(hard), hard)
    {
        tracing::debug!("cannot raise the limit on open files: {error}");
    }
}

/// Starts watching, and records the roots, options and coverage in `state`.
fn watch<'s>(store: &'s Store, config: Config, state: &mut State) -> anyhow::Result<Live<'s>> {
    state.exclude = config.sources.exclusions.globs().to_vec();
    state.delay = config.interval.unwrap_or_default() + 2 * config.debounce.unwrap_or_default();
    let live = Live::start(store, config)?;
    record_roots(&live, state);
    Ok(live)
}

fn record_roots(live: &Live, state: &mut State) {
    let in_use = |(root, responds): (&AgentRoot, bool)| RootInUse {
        agent: root.agent.name().to_owned(),
        path: root.path.clone(),
        unresponsive: !responds,
    };
    state.roots = live.roots().map(in_use).collect();
    state.coverage = live.coverage();
}

impl Daemon<'_> {
    fn serve(&mut self, controls: &Receiver<Control>, host: &impl Host) -> anyhow::Result<()> {
        let mut watchdog = Watchdog::if_enabled();
        loop {
            let next_check = Instant::now() + CHECK_INTERVAL;
            let deadline = watchdog.as_ref().map_or(next_check, |watchdog| watchdog.next_ping.min(next_check));
            match self.live.next(controls, Some(deadline))? {
                LoopEvent::Synced(report) => self.synced(report),
                LoopEvent::Coverage(coverage) => self.update_state(|state| state.coverage = coverage),
                LoopEvent::RootsChanged => {
                    record_roots(&self.live, &mut self.state);
                    self.state.save(self.store.path());
                }
                LoopEvent::Failed(error) => self.failed(error.to_string()),
                LoopEvent::Control(Control::Rescan) => self.live.rescan(),
                LoopEvent::Control(Control::Reload) => self.reload(host)?,
                LoopEvent::Control(Control::TaskFailed(why)) => {
                    tracing::error!("{why}");
                    self.update_state(|state| state.given_up.push(why));
                }
                LoopEvent::Control(Control::Stop) => {
                    notify(&[NotifyState::Stopping]);
                    self.state.report += self.live.stop();
                    return Ok(());
                }
                LoopEvent::Deadline => self.store.check_not_replaced()?,
            }
            if let Some(watchdog) = &mut watchdog {
                watchdog.ping_if(|| self.is_healthy());
            }
        }
    }

    /// Whether to ping the watchdog. Failing writes count as healthy, because a restart cannot fix a full disk.
    fn is_healthy(&self) -> bool {
        if self.live.is_stalled() {
            tracing::error!("files are waiting and no read returns; leaving it to the watchdog");
        }
        !self.live.is_stalled()
    }

    fn synced(&mut self, report: Report) {
        self.tasks.notify();
        self.state.report += report;
        if report.is_worth_logging() {
            tracing::info!("stored {report}");
        }
        if self.state.error.take().is_some() {
            self.announce("writing works again; watching");
        }
    }

    fn failed(&mut self, error: String) {
        if self.state.error.as_ref() != Some(&error) {
            tracing::error!("{error}; trying again");
            notify(&[NotifyState::Status("cannot write; see `wakelog status`")]);
            self.update_state(|state| state.error = Some(error));
        }
    }

    /// Reloads the settings. Nothing changes until the new settings and tasks have been validated.
    fn reload(&mut self, host: &impl Host) -> anyhow::Result<()> {
        let checked = host.reload().and_then(|Setup { config, tasks }| Ok((config, Prepared::new(tasks, self.store)?)));
        match checked {
            Ok((config, prepared)) => {
                // Release the old watches first. The new loop's first scan finds any changes that were pending.
                self.live.stop_watching();
                self.live = watch(self.store, config, &mut self.state)?;
                self.tasks.replace(prepared);
                (self.state.reload_error, self.state.given_up) = (None, Vec::new());
                self.announce("reloaded the settings; watching");
            }
            Err(error) => {
                self.update_state(|state| state.reload_error = Some(format!("{error:#}")));
                tracing::error!("{error:#}; the old settings stay in force");
            }
        }
        Ok(())
    }

    fn announce(&self, what: &str) {
        let (archive, state) = (self.store.path(), &self.state);
        state.save(archive);
        let roots = format!("{} of {} roots", state.roots_present(), state.roots.len());
        tracing::info!("{what} {roots} into {}", archive.display());
        notify(&[NotifyState::Ready, NotifyState::Status(&format!("watching {roots}"))]);
    }

    fn update_state(&mut self, change: impl FnOnce(&mut State)) {
        change(&mut self.state);
        self.state.save(self.store.path());
    }
}
