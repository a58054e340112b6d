//! The monitor and SQL queries. Their answers are not masked.

use std::io;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;

use super::App;
use crate::analysis::monitor::{self, Now, SessionMonitor, StopReason, TimelineEvent};
use crate::model::Digest;
use crate::store::{Cell, CommitWaiter};
use crate::sys::lock::Lock;

pub(crate) struct MonitorOptions {
    /// The time between checks, if not that of the settings.
    pub interval: Option<Duration>,
    /// A shell command whose output is recorded.
    pub probe: Option<String>,
}

pub(crate) enum MonitorUpdate<'a> {
    Started { session_id: &'a str, interval: Duration },
    Recorded(&'a TimelineEvent),
}

pub(crate) struct MonitorSummary {
    pub session_id: String,
    pub entries: u64,
    pub duration: Duration,
    pub reason: StopReason,
}

impl App {
    /// Watches one session until it is clean, closed or forgotten, or `commits` says to stop.
    pub fn monitor(
        &self,
        id: &str,
        options: MonitorOptions,
        commits: CommitWaiter,
        mut on_update: impl FnMut(MonitorUpdate) -> io::Result<()>,
    ) -> Result<MonitorSummary> {
        let (store, settings) = (self.open_for_writing()?, &self.config.settings);
        let mut limits = settings.monitor.limits();
        limits.interval = options.interval.unwrap_or(limits.interval);
        let session = store.find_session(id)?;
        // The lock is named by a hash, because an id comes from a transcript and is not safe in a path.
        let lock = format!("monitor-{:016x}", Digest::of(&session.id).0);
        let _lock = Lock::take(store.path(), &lock, &format!("a monitor of session {}", session.id))?;

        let began = Instant::now();
        let watch = SessionMonitor::new(&store, &session, &settings.waste.0, limits, Timestamp::now())?;
        on_update(MonitorUpdate::Started { session_id: &session.id, interval: limits.interval })?;
        let clock = || Now { elapsed: began.elapsed(), timestamp: Timestamp::now() };
        let mut entries = 0;
        let reason = monitor::run(watch, options.probe.as_deref(), commits, clock, |event| {
            entries += 1;
            on_update(MonitorUpdate::Recorded(event))
        })?;
        Ok(MonitorSummary { session_id: session.id, entries, duration: began.elapsed(), reason })
    }

    /// What the session's latest monitor recorded, or all its monitors.
    pub fn timeline(&self, id: &str, all_monitors: bool) -> Result<Vec<TimelineEvent>> {
        let store = self.open()?;
        Ok(store.timeline(store.find_session(id)?.row, all_monitors)?)
    }

    /// Runs a read-only statement. Passes `on_row` the column names and each row, and returns the names.
    pub fn sql(&self, statement: &str, on_row: impl FnMut(&[String], &[Cell]) -> Result<()>) -> Result<Vec<String>> {
        self.open()?.query(statement, on_row)
    }
}
