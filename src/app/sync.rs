//! Brings the archive up to date: on request, before a read, and while a reader follows it.

use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use jiff::{SignedDuration, Timestamp};

use super::{App, View, Warning, WatchOptions};
use crate::daemon;
use crate::model::secrets::Secrets;
use crate::postgres::Team;
use crate::store::{CommitNotifier, CommitWaiter, commit_channel};
use crate::sync::{Report, Synced, sync_once};

/// How often a subscriber checks for commits by other processes.
const POLL: Duration = Duration::from_millis(50);

/// Receives the number of bytes that a sync has yet to read.
pub(crate) type Progress<'a> = &'a mut dyn FnMut(u64);

/// How long a read waits for the sync that runs before it when no daemon does.
pub(crate) enum Refresh<'a> {
    Wait(Progress<'a>),
    /// The sync goes on in the background if it takes longer.
    WaitAtMost(Duration),
    /// The caller syncs afterwards, if it needs to.
    Later,
}

pub(crate) struct SyncSummary {
    /// How many files the roots hold.
    pub files: usize,
    pub report: Report,
    pub duration: SignedDuration,
    pub warnings: Vec<Warning>,
}

impl App {
    /// Reads what is new, whether or not a daemon runs. `full` also reads every file and original again.
    pub fn sync(&self, full: bool, progress: Progress) -> Result<SyncSummary> {
        let (began, store) = (Timestamp::now(), self.create_for_writing()?);
        if full {
            store.write_with_retry(|writer| writer.mark_all_stale())?;
        }
        let sources = self.config.sources()?;
        let mut warnings = self.config.check_roots(&sources.roots);
        let Synced { files, report, unresponsive } = sync_once(&store, sources, progress)?;
        warnings.extend(unresponsive.into_iter().map(Warning::UnresponsiveRoot));
        if report.bytes_read > 0 {
            daemon::request_rescan(&self.config.database);
        }
        Ok(SyncSummary { files, report, duration: Timestamp::now().duration_since(began), warnings })
    }

    /// Opens the archive for reading, after a sync unless a daemon keeps it current.
    ///
    /// A failed sync is only a warning: what is stored can still be read, which matters most on a full disk.
    pub fn read(&self, refresh: Refresh, secrets: Secrets) -> Result<View> {
        if self.config.options.team {
            let (team, extract) = Team::connect(&self.config.team_server()?)?;
            return Ok(View::new(extract, Some(team), self, secrets, Vec::new()));
        }
        let mut warnings = Vec::new();
        if self.config.may_sync() {
            self.create_unless_named()?;
            warnings.extend(match refresh {
                Refresh::Wait(progress) => self.sync_unless_daemon(progress),
                Refresh::WaitAtMost(limit) => {
                    self.request_sync().wait(limit).unwrap_or_else(|| vec![Warning::StillSyncing])
                }
                Refresh::Later => Vec::new(),
            });
        }
        let store = self.open()?;
        if self.config.may_sync() && store.is_empty()? {
            warnings.extend(self.config.check_roots(&self.config.roots()));
        }
        Ok(View::new(store, None, self, secrets, warnings))
    }

    /// Starts the sync that a read would wait for. `None` if there is none to do.
    pub fn sync_in_background(&self) -> Option<PendingSync> {
        (self.config.may_sync() && !self.has_daemon()).then(|| self.request_sync())
    }

    fn request_sync(&self) -> PendingSync {
        let (request, outcome) = bounded(1);
        let _ = self.background_sync.get_or_init(|| BackgroundSync::start(self)).requests.send(request);
        PendingSync(outcome)
    }

    /// Returns a waiter that wakes at each commit, until the notifier is dropped.
    ///
    /// From now on this process watches and syncs whenever no daemon does.
    pub fn subscribe(&self) -> Result<(CommitNotifier, CommitWaiter)> {
        // Commits can be seen only in a file.
        self.create_unless_named()?;
        if self.config.may_sync() {
            let config = self.config.watch_config(&WatchOptions::default())?;
            daemon::watch_once_daemon_is_gone(self.config.database.clone(), config);
        }
        let (notifier, commits) = commit_channel();
        Ok((notifier, commits.polling(POLL)))
    }

    fn create_unless_named(&self) -> Result<()> {
        if self.is_named() || self.config.database.exists() { Ok(()) } else { self.create_archive() }
    }

    fn sync_unless_daemon(&self, progress: Progress) -> Vec<Warning> {
        if self.has_daemon() {
            return Vec::new();
        }
        let sync = || {
            let store = self.open_for_writing()?;
            let synced = sync_once(&store, self.config.sources()?, progress)?;
            store.release_memory()?;
            anyhow::Ok(synced)
        };
        match sync() {
            Ok(Synced { report, unresponsive, .. }) => {
                let damaged = (report.damaged_lines > 0).then_some(Warning::DamagedLines);
                unresponsive.into_iter().map(Warning::UnresponsiveRoot).chain(damaged).collect()
            }
            Err(error) => vec![Warning::NotSynced(format!("{error:#}"))],
        }
    }
}

/// A thread that syncs on request and costs nothing in between, since each open agent runs its own MCP server.
pub(super) struct BackgroundSync {
    /// Each request is the channel for its outcome.
    requests: Sender<Sender<Vec<Warning>>>,
}

impl BackgroundSync {
    fn start(app: &App) -> Self {
        // The thread gets an `App` without `requests`, so that it exits when the caller's `App` is dropped.
        let mut app = App { background_sync: Default::default(), ..app.clone() };
        let (requests, incoming) = unbounded::<Sender<Vec<Warning>>>();
        std::thread::spawn(move || {
            for first in &incoming {
                let waiting: Vec<_> = incoming.try_iter().chain([first]).collect();
                // Old settings would undo the project names and exclusions that a later sync has saved.
                app = app.with_settings().unwrap_or(app);
                let warnings = app.sync_unless_daemon(&mut |_| {});
                for warning in warnings.iter().filter(|warning| warning.means_archive_is_behind()) {
                    tracing::warn!("{warning}");
                }
                waiting.into_iter().for_each(|request| drop(request.send(warnings.clone())));
            }
        });
        Self { requests }
    }
}

pub(crate) struct PendingSync(Receiver<Vec<Warning>>);

impl PendingSync {
    /// The sync's warnings, if it ends within `limit`.
    pub fn wait(&self, limit: Duration) -> Option<Vec<Warning>> {
        self.0.recv_timeout(limit).ok()
    }
}
