//! The loop that syncs what the watcher reports: one queue of events, and one deadline.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use jiff::Timestamp;

use crate::store::{self, QUIET, Store};
use crate::sync::{Report, Sources, Syncer};
use crate::watch::{Coverage, Watcher};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);

/// How long stopping may take over the changes that the watcher was still holding back.
const LAST_CHANGES: Duration = Duration::from_millis(500);

/// After reading this much, the caches are full of what nobody will ask for again.
const IMPORT_BYTES: u64 = 8 << 20;

/// What to watch, and how. `None` leaves the watcher's default.
#[derive(Clone)]
pub(crate) struct Config {
    pub sources: Sources,
    pub debounce: Option<Duration>,
    pub max_watches: Option<usize>,
    pub poll: bool,
    pub interval: Option<Duration>,
}

pub(super) enum Event {
    Changed(Vec<PathBuf>),
    Coverage(Coverage),
    /// Another process has changed the archive.
    Rescan,
    Stop,
}

/// What a turn of the loop has to tell its caller.
pub(super) enum News {
    Synced(Report),
    Coverage(Coverage),
    /// It will be tried again.
    Failed(store::Error),
    /// Anything that the watcher was holding back has been synced.
    Stopped(Report),
}

pub(super) struct Live<'s> {
    store: &'s Store,
    syncer: Syncer<'s>,
    watcher: Watcher,
    events: Receiver<Event>,
    /// What is to be done next, once `not_before` has passed.
    scan_due: bool,
    chores_due: bool,
    not_before: Option<Instant>,
    retry: Duration,
    /// When to look at everything, and then finish turns that have gone quiet.
    next_round: Option<Timestamp>,
    read_since_idle: u64,
}

impl<'s> Live<'s> {
    /// Returns once every root is watched. Nothing has been read yet.
    pub fn start(
        store: &'s Store,
        config: Config,
        (sender, events): (Sender<Event>, Receiver<Event>),
    ) -> anyhow::Result<Self> {
        let coverage = sender.clone();
        let mut builder = Watcher::builder()
            .exclusions(config.sources.exclusions.clone())
            .poll_only(config.poll)
            .on_coverage(move |now| drop(coverage.send(Event::Coverage(now.clone()))));
        if let Some(debounce) = config.debounce {
            builder = builder.debounce(debounce);
        }
        if let Some(max_watches) = config.max_watches {
            builder = builder.max_watches(max_watches);
        }
        if let Some(interval) = config.interval {
            builder = builder.poll_interval(interval);
        }
        let watcher = builder.start(move |paths| drop(sender.send(Event::Changed(paths))))?;
        config.sources.roots.iter().try_for_each(|root| watcher.watch(root.to_watch()))?;
        Ok(Self {
            store,
            syncer: Syncer::new(store, config.sources),
            watcher,
            events,
            scan_due: true,
            chores_due: false,
            not_before: None,
            retry: FIRST_RETRY,
            next_round: None,
            read_since_idle: 0,
        })
    }

    pub fn coverage(&self) -> Coverage {
        self.watcher.coverage()
    }

    /// Waits and works until there is news. An error is one that trying again cannot mend.
    pub fn next(&mut self) -> store::Result<News> {
        loop {
            let event = match self.patience(Timestamp::now()) {
                Some(patience) => self.events.recv_timeout(patience).ok(),
                None => self.events.recv().ok(),
            };
            match event {
                Some(Event::Changed(paths)) => self.syncer.notice(&paths),
                Some(Event::Coverage(coverage)) => return Ok(News::Coverage(coverage)),
                Some(Event::Rescan) => self.scan_due = true,
                Some(Event::Stop) => return Ok(News::Stopped(self.stop())),
                None => return self.attempt(Timestamp::now()),
            }
        }
    }

    /// How long events may be waited for; `None` for ever.
    fn patience(&self, now: Timestamp) -> Option<Duration> {
        if let Some(not_before) = self.not_before {
            return Some(not_before.saturating_duration_since(Instant::now()));
        }
        if self.scan_due || self.chores_due || !self.syncer.is_idle() {
            return Some(Duration::ZERO);
        }
        self.next_round
            .map(|round| Duration::try_from(now.duration_until(round)).unwrap_or_default())
    }

    fn attempt(&mut self, now: Timestamp) -> store::Result<News> {
        match self.work(now) {
            Ok(report) => {
                (self.not_before, self.retry) = (None, FIRST_RETRY);
                Ok(News::Synced(report))
            }
            Err(error) if error.is_fatal() => Err(error),
            Err(error) => {
                self.not_before = Some(Instant::now() + self.retry);
                self.retry = LAST_RETRY.min(self.retry * 2);
                Ok(News::Failed(error))
            }
        }
    }

    fn work(&mut self, now: Timestamp) -> store::Result<Report> {
        // The scan comes first because the machine may have slept: a turn is quiet only if its file is.
        if self.scan_due
            || self.syncer.is_idle()
                && !self.chores_due
                && self.next_round.is_some_and(|round| round <= now)
        {
            self.syncer.scan(now)?;
            (self.scan_due, self.chores_due, self.next_round) = (false, true, None);
        }
        let mut report = Report::default();
        if !self.syncer.is_idle() {
            report = self.syncer.step(now)?;
        } else if self.chores_due {
            self.syncer.do_chores(now)?;
            self.chores_due = false;
        }
        self.read_since_idle += report.bytes_read;
        if report.bytes_read > 0 || report.failed_files > 0 {
            self.next_round = self.next_round.or(Some(now + QUIET));
        }
        if self.syncer.is_idle() && !self.chores_due {
            self.next_round =
                self.next_round.into_iter().chain(self.store.next_quiet_turn()?).min();
            if std::mem::take(&mut self.read_since_idle) > IMPORT_BYTES {
                self.store.release_memory()?;
            }
        }
        Ok(report)
    }

    fn stop(&mut self) -> Report {
        self.watcher.stop();
        let (mut report, deadline) = (Report::default(), Instant::now() + LAST_CHANGES);
        if self.not_before.is_some() || self.syncer.bytes_behind() > 0 {
            return report;
        }
        for event in self.events.try_iter() {
            if let Event::Changed(paths) = event {
                self.syncer.notice(&paths);
            }
        }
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
