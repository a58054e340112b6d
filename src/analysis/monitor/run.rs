//! The loop of `monitor`: waits, gives the watch its turns, and runs the probe.

use std::time::Duration;

use serde::Serialize;

use super::cadence::Probes;
use super::probe::Probe;
use super::{Event, Now, TimelineEvent, Watch};
use crate::store::{CommitWaiter, Wake};

/// How often a running probe is asked whether it has ended.
const PROBE_POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    /// Enough checks in a row were clean.
    Clean,
    Closed,
    Forgotten,
    Signal,
}

/// `report` is given each entry once it is stored.
pub(crate) fn run(
    mut watch: Watch,
    command: Option<&str>,
    mut commits: CommitWaiter,
    clock: impl Fn() -> Now,
    mut report: impl FnMut(&TimelineEvent) -> std::io::Result<()>,
) -> anyhow::Result<Ending> {
    let mut prober = Prober { command, cadence: Probes::default(), running: None, complaint: None };
    loop {
        let ending = watch.turn(clock())?;
        if let Some((began, event)) = prober.collect().filter(|_| !commits.is_stopped()) {
            watch.record(began, event);
        }
        match watch.save(clock()) {
            Ok(stored) => {
                stored.iter().try_for_each(&mut report)?;
                if stored.iter().any(|entry| matches!(entry.event, Event::Prompt { .. })) {
                    prober.cadence.prompt();
                }
            }
            Err(error) if error.is_fatal() || ending.is_some() => return Err(error.into()),
            Err(error) => tracing::warn!("{error}; trying again"),
        }
        if let Some(ending) = ending {
            return Ok(ending);
        }

        let now = clock();
        let due = prober.attend(now).min(watch.due_at(now));
        match commits.wait(watch.store, Some(due.saturating_sub(now.elapsed)))? {
            Wake::Commit => watch.news(),
            Wake::Timeout => {}
            Wake::Stop => {
                watch.save(clock())?.iter().try_for_each(&mut report)?;
                return Ok(Ending::Signal);
            }
        }
    }
}

struct Prober<'a> {
    command: Option<&'a str>,
    cadence: Probes,
    running: Option<(Now, Probe)>,
    /// Why the last run failed, which is not said again.
    complaint: Option<String>,
}

impl Prober<'_> {
    /// Starts a run if one is due, and says when to come back.
    fn attend(&mut self, now: Now) -> Duration {
        let Some(command) = self.command else { return Duration::MAX };
        if self.cadence.take(now.elapsed) {
            self.running = Some((now, Probe::start(command)));
        }
        self.cadence.due_at().unwrap_or(now.elapsed + PROBE_POLL)
    }

    /// What a run that has ended well observed, and when it began.
    fn collect(&mut self) -> Option<(Now, Event)> {
        let outcome = self.running.as_mut()?.1.outcome()?;
        let (began, _) = self.running.take()?;
        self.cadence.ended();
        let complaint = outcome.as_ref().err().map(|error| format!("{error:#}"));
        if let Some(new) = complaint.as_ref().filter(|_| complaint != self.complaint) {
            tracing::warn!("{new}; nothing was recorded");
        }
        self.complaint = complaint;
        Some((began, outcome.ok()?))
    }
}
