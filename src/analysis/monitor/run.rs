//! The loop of `wakelog monitor`: waits for commits, updates the `SessionMonitor` and runs the probe.

use std::time::Duration;

use serde::Serialize;

use super::probe::Probe;
use super::schedule::ProbeSchedule;
use super::{Event, Now, SessionMonitor, TimelineEvent};
use crate::store::{CommitWaiter, Wake};

/// How often a running probe is polled for its result.
const PROBE_POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StopReason {
    /// Enough checks in a row were clean.
    Clean,
    Closed,
    Forgotten,
    Signal,
}

/// Calls `report` with each entry after it is stored.
pub(crate) fn run(
    mut monitor: SessionMonitor,
    command: Option<&str>,
    mut commits: CommitWaiter,
    clock: impl Fn() -> Now,
    mut report: impl FnMut(&TimelineEvent) -> std::io::Result<()>,
) -> anyhow::Result<StopReason> {
    let mut probe_runner = ProbeRunner { command, schedule: ProbeSchedule::default(), running: None, last_error: None };
    loop {
        let ending = monitor.tick(clock())?;
        if let Some((began, event)) = probe_runner.collect().filter(|_| !commits.is_stopped()) {
            monitor.record(began, event);
        }
        match monitor.save(clock()) {
            Ok(stored) => {
                stored.iter().try_for_each(&mut report)?;
                if stored.iter().any(|entry| matches!(entry.event, Event::Prompt { .. })) {
                    probe_runner.schedule.on_prompt();
                }
            }
            Err(error) if error.is_fatal() || ending.is_some() => return Err(error.into()),
            Err(error) => tracing::warn!("{error}; trying again"),
        }
        if let Some(ending) = ending {
            return Ok(ending);
        }

        let now = clock();
        let due = probe_runner.start_if_due(now).min(monitor.due_at(now));
        match commits.wait(monitor.store, Some(due.saturating_sub(now.elapsed)))? {
            Wake::Commit => monitor.on_commit(),
            Wake::Timeout => {}
            Wake::Stop => {
                monitor.save(clock())?.iter().try_for_each(&mut report)?;
                return Ok(StopReason::Signal);
            }
        }
    }
}

struct ProbeRunner<'a> {
    command: Option<&'a str>,
    schedule: ProbeSchedule,
    running: Option<(Now, Probe)>,
    /// The last run's error, kept so that the same error is logged only once.
    last_error: Option<String>,
}

impl ProbeRunner<'_> {
    /// Starts a run if one is due. Returns when to call this again.
    fn start_if_due(&mut self, now: Now) -> Duration {
        let Some(command) = self.command else { return Duration::MAX };
        if self.schedule.start_if_due(now.elapsed) {
            self.running = Some((now, Probe::start(command)));
        }
        self.schedule.due_at().unwrap_or(now.elapsed + PROBE_POLL)
    }

    /// The start time and the event of a run that has just succeeded.
    fn collect(&mut self) -> Option<(Now, Event)> {
        let outcome = self.running.as_mut()?.1.outcome()?;
        let (began, _) = self.running.take()?;
        self.schedule.on_finish();
        let message = outcome.as_ref().err().map(|error| format!("{error:#}"));
        if let Some(new) = message.as_ref().filter(|_| message != self.last_error) {
            tracing::warn!("{new}; nothing was recorded");
        }
        self.last_error = message;
        Some((began, outcome.ok()?))
    }
}
