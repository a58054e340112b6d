//! The loop that syncs what the watcher reports: one `select!` over control messages, changes and a deadline.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, at, never, select_biased};
use jiff::Timestamp;

use super::root_watcher::{RootWatcher, WatchEvent};
use super::schedule::{Job, Now, Schedule};
use crate::store::{self, Repack, Store};
use crate::sync::{AgentRoot, Report, Sources, Syncer};
use crate::sys::memory;
use crate::watch::Coverage;

/// How long shutdown may spend storing the watcher's pending changes.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

/// How long shutdown may then spend comparing long sessions whole. The next sync does what is left.
const RECHECK_TIMEOUT: Duration = Duration::from_secs(5);

/// How often to look for new profiles and projects, unless a poll interval is set. A watch on the home folder would wake the
/// daemon far more often.
const PROFILE_CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// What to watch, and how. `None` leaves the watcher's default.
#[derive(Clone)]
pub(crate) struct Config {
    pub sources: Sources,
    pub debounce: Option<Duration>,
    pub max_watches: Option<usize>,
    pub poll: bool,
    pub interval: Option<Duration>,
}

/// An event that the loop returns to its caller.
pub(super) enum LoopEvent<Control> {
    Synced(Report),
    Coverage(Coverage),
    /// A root was added, or has stopped or begun to respond.
    RootsChanged,
    /// A job failed and will be retried.
    Failed(store::Error),
    Control(Control),
    /// The caller's deadline has passed.
    Deadline,
}

pub(super) struct Live<'s> {
    store: &'s Store,
    syncer: Syncer<'s>,
    config: Config,
    watcher: RootWatcher,
    schedule: Schedule,
    repack: Repack,
    profiles_checked_at: Instant,
    /// A list of projects has changed, so the next check for new roots is due now.
    may_have_projects: bool,
}

impl<'s> Live<'s> {
    /// Returns once every root is watched. Nothing has been read yet.
    pub fn start(store: &'s Store, mut config: Config) -> anyhow::Result<Self> {
        config.sources.add_projects(store)?;
        if tracing::enabled!(tracing::Level::DEBUG) {
            for root in &config.sources.roots {
                let absent = if root.is_missing() { ", looked for until it appears" } else { "" };
                tracing::debug!("{}: a root of {}{absent}", root.path.display(), root.agent.name());
            }
        }
        let (syncer, watcher) = (Syncer::new(store, config.sources.clone()), RootWatcher::start(&config)?);
        let mut live = Self {
            store,
            syncer,
            config,
            watcher,
            schedule: Schedule::new(),
            repack: Repack::default(),
            profiles_checked_at: Instant::now(),
            may_have_projects: false,
        };
        live.begin_watching(&BTreeSet::new());
        Ok(live)
    }

    /// Replaces the watcher with one for the roots that respond now. A scan finds what the old one missed.
    fn restart_watcher(&mut self) -> anyhow::Result<()> {
        self.watcher.stop();
        self.config.sources = self.syncer.resolved_sources().clone();
        let old = std::mem::replace(&mut self.watcher, RootWatcher::start(&self.config)?);
        self.begin_watching(&old.unresponsive);
        self.rescan();
        Ok(())
    }

    fn begin_watching(&mut self, was_unresponsive: &BTreeSet<PathBuf>) {
        for root in self.watcher.unresponsive.difference(was_unresponsive) {
            tracing::warn!("{}: {}", root.display(), AgentRoot::UNRESPONSIVE);
        }
        for root in was_unresponsive.difference(&self.watcher.unresponsive) {
            tracing::info!("{}: it responds again", root.display());
        }
        // Discard the coverage messages from adding the roots. The caller reads the final coverage itself.
        self.queue_pending_changes();
    }

    /// Each root, and whether it responds.
    pub fn roots(&self) -> impl Iterator<Item = (&AgentRoot, bool)> {
        self.config.sources.roots.iter().map(|root| (root, !self.watcher.unresponsive.contains(&root.path)))
    }

    pub fn coverage(&self) -> Coverage {
        self.watcher.coverage()
    }

    /// Schedules a full scan, which is needed after another process changes the archive.
    pub fn rescan(&mut self) {
        self.schedule.request_scan();
    }

    pub fn is_stalled(&self) -> bool {
        self.schedule.is_stalled()
    }

    /// Runs the loop until it has an event for the caller. Only fatal errors are returned as `Err`.
    pub fn next<Control>(
        &mut self,
        controls: &Receiver<Control>,
        deadline: Option<Instant>,
    ) -> anyhow::Result<LoopEvent<Control>> {
        loop {
            let now = Now::read();
            let Some(next_check) = self.watcher.check(now.monotonic) else {
                return self.restart_watcher().map(|()| LoopEvent::RootsChanged);
            };
            let profile_interval = self.config.interval.unwrap_or(PROFILE_CHECK_INTERVAL);
            if std::mem::take(&mut self.may_have_projects) || self.profiles_checked_at.elapsed() >= profile_interval {
                self.profiles_checked_at = now.monotonic;
                if self.syncer.add_new_roots() {
                    return self.restart_watcher().map(|()| LoopEvent::RootsChanged);
                }
            }
            // Another timer usually wakes the loop first, so the check for profiles costs no wake-up of its own.
            let next_check = next_check.min((2 * profile_interval).saturating_sub(self.profiles_checked_at.elapsed()));
            let next_check = next_check.min(self.syncer.queue_rechecks(now.monotonic).unwrap_or(Duration::MAX));
            // A root may have stalled and recovered since the last check.
            if !self.syncer.take_skipped_roots().is_subset(&self.watcher.unresponsive) {
                self.rescan();
            }
            let next = self.schedule.next(!self.syncer.is_idle(), now);
            let due = next.and_then(|(_, wait)| now.monotonic.checked_add(wait));
            select_biased! {
                recv(controls) -> control => return Ok(LoopEvent::Control(control?)),
                recv(self.watcher.events) -> message => match message {
                    Ok(WatchEvent::Changed(paths)) => self.queue_changes(&paths),
                    Ok(WatchEvent::Coverage(coverage)) => {
                        self.watcher.coverage_changed(&coverage);
                        return Ok(LoopEvent::Coverage(coverage));
                    }
                    Err(_) => anyhow::bail!("the watcher has ended, which is a bug in wakelog"),
                },
                recv(due.map_or_else(never, at)) -> _ => if let Some((job, _)) = next {
                    let event = self.attempt(job)?;
                    // A successful scan is not reported, because it must not clear the caller's write error.
                    if job.stores() || matches!(event, LoopEvent::Failed(_)) {
                        return Ok(event);
                    }
                },
                recv(deadline.map_or_else(never, at)) -> _ => return Ok(LoopEvent::Deadline),
                default(next_check) => {}
            }
        }
    }

    fn queue_changes(&mut self, paths: &[PathBuf]) {
        paths.iter().for_each(|path| tracing::debug!("{}: changed", path.display()));
        self.may_have_projects |= paths.iter().any(|path| self.config.sources.is_project_list(path));
        self.syncer.queue_changed(paths);
    }

    fn queue_pending_changes(&mut self) {
        while let Ok(message) = self.watcher.events.try_recv() {
            if let WatchEvent::Changed(paths) = message {
                self.queue_changes(&paths);
            }
        }
    }

    fn attempt<Control>(&mut self, job: Job) -> anyhow::Result<LoopEvent<Control>> {
        match self.work(job, Now::read()) {
            Ok(report) => Ok(LoopEvent::Synced(report)),
            Err(error) if error.is_fatal() => Err(error.into()),
            Err(error) => {
                self.schedule.failed(Now::read());
                Ok(LoopEvent::Failed(error))
            }
        }
    }

    fn work(&mut self, job: Job, now: Now) -> store::Result<Report> {
        let report = match job {
            Job::Scan => self.syncer.scan(now.wall).map(|_| Report::default())?,
            Job::Recheck => self.syncer.recheck_recent(now.wall).map(|()| Report::default())?,
            Job::Step => self.step(now)?,
            Job::Maintenance { as_of } => {
                self.syncer.run_maintenance(as_of)?;
                self.repack = Repack::plan(self.store, as_of).unwrap_or_else(give_up_repacking);
                Report::default()
            }
            Job::Repack => {
                if let Err(error) = self.repack.step(self.store, now.wall) {
                    self.repack = give_up_repacking(error);
                }
                Report::default()
            }
        };
        self.schedule.has_repacking = !self.repack.is_done();
        if matches!(job, Job::Maintenance { .. } | Job::Repack) && self.repack.is_done() {
            self.store.release_memory()?;
            memory::unmap_code();
        }
        if self.syncer.is_idle() && job.stores() {
            self.schedule.recheck_by(self.store.next_idle_deadline()?);
        }
        self.schedule.succeeded(job, now);
        Ok(report)
    }

    fn step(&mut self, now: Now) -> store::Result<Report> {
        let behind = self.syncer.bytes_behind();
        let report = self.syncer.step(now.wall)?;
        let made_progress =
            report != Report::default() || self.syncer.is_idle() || self.syncer.bytes_behind() != behind;
        self.schedule.record_step(now.monotonic.elapsed(), made_progress);
        if report.bytes_read > 0 || report.failed_files > 0 {
            self.schedule.record_read(now);
        }
        Ok(report)
    }

    pub fn stop_watching(&mut self) {
        self.watcher.stop();
    }

    /// Stops watching and stores the pending changes, unless an import is under way or writes are failing.
    pub fn stop(&mut self) -> Report {
        self.stop_watching();
        if self.schedule.is_failing() || self.syncer.bytes_behind() > 0 {
            return Report::default();
        }
        self.queue_pending_changes();
        let mut report = self.flush(FLUSH_TIMEOUT);
        if self.syncer.is_idle() {
            self.syncer.queue_unchecked(Instant::now());
            report += self.flush(RECHECK_TIMEOUT);
        }
        report
    }

    fn flush(&mut self, timeout: Duration) -> Report {
        let (mut report, deadline) = (Report::default(), Instant::now() + timeout);
        while !self.syncer.is_idle() && Instant::now() < deadline {
            match self.syncer.step(Timestamp::now()) {
                Ok(step) => report += step,
                Err(error) => {
                    tracing::warn!("{error}");
                    break;
                }
            }
        }
        report
    }
}

/// Nothing is lost by giving up, and the next maintenance tries again.
fn give_up_repacking(error: store::Error) -> Repack {
    if !error.is_busy() {
        tracing::warn!("the archive is not made smaller for now: {error}");
    }
    Repack::default()
}
