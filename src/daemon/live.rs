//! The loop that syncs what the watcher reports: one `select!` over orders, changes and a deadline.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, at, never, select_biased};
use jiff::Timestamp;

use super::schedule::{Job, Now, Schedule};
use crate::store::{self, Store};
use crate::sync::{Report, Sources, Syncer};
use crate::watch::{Coverage, Watcher};

/// How long stopping may take over the changes that the watcher was still holding back.
const LAST_CHANGES: Duration = Duration::from_millis(500);

/// What to watch, and how. `None` leaves the watcher's default.
#[derive(Clone)]
pub(crate) struct Config {
    pub sources: Sources,
    pub debounce: Option<Duration>,
    pub max_watches: Option<usize>,
    pub poll: bool,
    pub interval: Option<Duration>,
}

/// What the watcher says.
enum Seen {
    Changed(Vec<PathBuf>),
    Coverage(Coverage),
}

/// What a turn of the loop has to tell its caller.
pub(super) enum LoopEvent<Control> {
    Synced(Report),
    Coverage(Coverage),
    /// It will be tried again.
    Failed(store::Error),
    Control(Control),
    /// The caller's deadline has passed.
    Deadline,
}

pub(super) struct Live<'s> {
    store: &'s Store,
    syncer: Syncer<'s>,
    watcher: Watcher,
    seen: Receiver<Seen>,
    schedule: Schedule,
}

impl<'s> Live<'s> {
    /// Returns once every root is watched. Nothing has been read yet.
    pub fn start(store: &'s Store, config: Config) -> anyhow::Result<Self> {
        let (changes, seen) = crossbeam_channel::unbounded();
        let coverage = changes.clone();
        let mut builder = Watcher::builder()
            .exclusions(config.sources.exclusions.clone())
            .share_batches()
            .poll_only(config.poll)
            .on_coverage(move |now| drop(coverage.send(Seen::Coverage(now.clone()))));
        if let Some(debounce) = config.debounce {
            builder = builder.debounce(debounce);
        }
        if let Some(max_watches) = config.max_watches {
            builder = builder.max_watches(max_watches);
        }
        if let Some(interval) = config.interval {
            builder = builder.poll_interval(interval);
        }
        let watcher = builder.start(move |paths| drop(changes.send(Seen::Changed(paths))))?;
        for root in &config.sources.roots {
            let absent = if root.path.exists() { "" } else { ", looked for until it appears" };
            tracing::debug!("{}: a root of {}{absent}", root.path.display(), root.agent.name());
            root.to_watch().try_for_each(|folder| watcher.watch(folder))?;
        }
        let mut live =
            Self { store, syncer: Syncer::new(store, config.sources), watcher, seen, schedule: Schedule::new() };
        // The caller asks for the coverage, so the steps on the way to it are no news.
        live.notice_pending();
        Ok(live)
    }

    pub fn coverage(&self) -> Coverage {
        self.watcher.coverage()
    }

    /// For when another process has changed the archive.
    pub fn rescan(&mut self) {
        self.schedule.ask_for_scan();
    }

    pub fn is_stalled(&self) -> bool {
        self.schedule.is_stalled()
    }

    /// Waits and works until there is news. An error is one that trying again cannot mend.
    pub fn next<Control>(
        &mut self,
        orders: &Receiver<Control>,
        deadline: Option<Instant>,
    ) -> anyhow::Result<LoopEvent<Control>> {
        loop {
            let now = Now::read();
            let next = self.schedule.next(!self.syncer.is_idle(), now);
            let due = next.and_then(|(_, wait)| now.steady.checked_add(wait));
            select_biased! {
                recv(orders) -> order => return Ok(LoopEvent::Control(order?)),
                recv(self.seen) -> seen => match seen {
                    Ok(Seen::Changed(paths)) => self.notice(&paths),
                    Ok(Seen::Coverage(coverage)) => return Ok(LoopEvent::Coverage(coverage)),
                    Err(_) => anyhow::bail!("the watcher has ended, which is a bug in wakelog"),
                },
                recv(due.map_or_else(never, at)) -> _ => if let Some((job, _)) = next {
                    let news = self.attempt(job)?;
                    // Looking alone does not show that writing works.
                    if job.stores() || matches!(news, LoopEvent::Failed(_)) {
                        return Ok(news);
                    }
                },
                recv(deadline.map_or_else(never, at)) -> _ => return Ok(LoopEvent::Deadline),
            }
        }
    }

    fn notice(&mut self, paths: &[PathBuf]) {
        paths.iter().for_each(|path| tracing::debug!("{}: changed", path.display()));
        self.syncer.notice(paths);
    }

    fn notice_pending(&mut self) {
        while let Ok(seen) = self.seen.try_recv() {
            if let Seen::Changed(paths) = seen {
                self.notice(&paths);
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
            Job::Glance => self.syncer.recheck_recent(now.wall).map(|()| Report::default())?,
            Job::Step => self.step(now)?,
            Job::Chores { as_of } => self.syncer.run_maintenance(as_of).map(|()| Report::default())?,
        };
        if self.syncer.is_idle() && job.stores() {
            self.schedule.expect_quiet_turn(self.store.next_idle_deadline()?);
        }
        self.schedule.succeeded(job, now);
        Ok(report)
    }

    fn step(&mut self, now: Now) -> store::Result<Report> {
        let behind = self.syncer.bytes_behind();
        let report = self.syncer.step(now.wall)?;
        let got_further = report != Report::default() || self.syncer.is_idle() || self.syncer.bytes_behind() != behind;
        self.schedule.stepped(now.steady.elapsed(), got_further);
        if report.bytes_read > 0 || report.failed_files > 0 {
            self.schedule.read_something(now);
        }
        Ok(report)
    }

    pub fn stop_watching(&self) {
        self.watcher.stop();
    }

    /// Syncs what the watcher was holding back, unless an import or a failure is in the way.
    pub fn stop(&mut self) -> Report {
        self.stop_watching();
        let (mut report, deadline) = (Report::default(), Instant::now() + LAST_CHANGES);
        if self.schedule.is_failing() || self.syncer.bytes_behind() > 0 {
            return report;
        }
        self.notice_pending();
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
