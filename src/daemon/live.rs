//! The loop that syncs what the watcher reports: one `select!` over control messages, changes and a deadline.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, at, never, select_biased};
use jiff::Timestamp;

use super::schedule::{Job, Now, Schedule};
use crate::store::{self, Store};
use crate::sync::{Report, Sources, Syncer};
use crate::watch::{Coverage, Watcher};

/// How long shutdown may spend storing the watcher's pending changes.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

/// What to watch, and how. `None` leaves the watcher's default.
#[derive(Clone)]
pub(crate) struct Config {
    pub sources: Sources,
    pub debounce: Option<Duration>,
    pub max_watches: Option<usize>,
    pub poll: bool,
    pub interval: Option<Duration>,
}

/// A message from the watcher's thread.
enum WatchEvent {
    Changed(Vec<PathBuf>),
    Coverage(Coverage),
}

/// An event that the loop returns to its caller.
pub(super) enum LoopEvent<Control> {
    Synced(Report),
    Coverage(Coverage),
    /// A job failed and will be retried.
    Failed(store::Error),
    Control(Control),
    /// The caller's deadline has passed.
    Deadline,
}

pub(super) struct Live<'s> {
    store: &'s Store,
    syncer: Syncer<'s>,
    watcher: Watcher,
    watch_events: Receiver<WatchEvent>,
    schedule: Schedule,
}

impl<'s> Live<'s> {
    /// Returns once every root is watched. Nothing has been read yet.
    pub fn start(store: &'s Store, config: Config) -> anyhow::Result<Self> {
        let (changes, watch_events) = crossbeam_channel::unbounded();
        let coverage = changes.clone();
        let mut builder = Watcher::builder()
            .exclusions(config.sources.exclusions.clone())
            .share_batches()
            .poll_only(config.poll)
            .on_coverage(move |now| drop(coverage.send(WatchEvent::Coverage(now.clone()))));
        if let Some(debounce) = config.debounce {
            builder = builder.debounce(debounce);
        }
        if let Some(max_watches) = config.max_watches {
            builder = builder.max_watches(max_watches);
        }
        if let Some(interval) = config.interval {
            builder = builder.poll_interval(interval);
        }
        let watcher = builder.start(move |paths| drop(changes.send(WatchEvent::Changed(paths))))?;
        for root in &config.sources.roots {
            let absent = if root.path.exists() { "" } else { ", looked for until it appears" };
            tracing::debug!("{}: a root of {}{absent}", root.path.display(), root.agent.name());
            root.to_watch().try_for_each(|folder| watcher.watch(folder))?;
        }
        let mut live = Self {
            store,
            syncer: Syncer::new(store, config.sources),
            watcher,
            watch_events,
            schedule: Schedule::new(),
        };
        // Discard the coverage messages from adding the roots. The caller reads the final coverage itself.
        live.queue_pending_changes();
        Ok(live)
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
            let next = self.schedule.next(!self.syncer.is_idle(), now);
            let due = next.and_then(|(_, wait)| now.monotonic.checked_add(wait));
            select_biased! {
                recv(controls) -> control => return Ok(LoopEvent::Control(control?)),
                recv(self.watch_events) -> message => match message {
                    Ok(WatchEvent::Changed(paths)) => self.queue_changes(&paths),
                    Ok(WatchEvent::Coverage(coverage)) => return Ok(LoopEvent::Coverage(coverage)),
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
            }
        }
    }

    fn queue_changes(&mut self, paths: &[PathBuf]) {
        paths.iter().for_each(|path| tracing::debug!("{}: changed", path.display()));
        self.syncer.queue_changed(paths);
    }

    fn queue_pending_changes(&mut self) {
        while let Ok(message) = self.watch_events.try_recv() {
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
            Job::Maintenance { as_of } => self.syncer.run_maintenance(as_of).map(|()| Report::default())?,
        };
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

    pub fn stop_watching(&self) {
        self.watcher.stop();
    }

    /// Stops watching and stores the pending changes, unless an import is under way or writes are failing.
    pub fn stop(&mut self) -> Report {
        self.stop_watching();
        let (mut report, deadline) = (Report::default(), Instant::now() + FLUSH_TIMEOUT);
        if self.schedule.is_failing() || self.syncer.bytes_behind() > 0 {
            return report;
        }
        self.queue_pending_changes();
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
