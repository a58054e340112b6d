//! Whether wakelog is working. These structs are also the JSON of `wakelog status`.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::risks::{Risk, risks};
use super::{App, PushStatus, Warning};
use crate::agents;
use crate::daemon::State;
use crate::export::feed::ConsumerStatus;
use crate::model::{serialize_path, serialize_time};
use crate::store::{Health, Store};
use crate::sync::{AgentRoot, Sources, Survey, survey};
use crate::sys::lock::Lock;
use crate::sys::stall;
use crate::watch::{Exclusions, Polled};

/// A daemon that leaves a change unread for this long, and reads nothing else either, is stuck.
const STUCK_AFTER: Duration = Duration::from_secs(60);

/// On a slow mount, a change to an old file waits for its turn. This is enough for about 50,000 files.
const SLOW_MOUNT_ROTATION: Duration = Duration::from_secs(3600);

#[derive(Serialize)]
pub(crate) struct Status {
    #[serde(serialize_with = "serialize_path")]
    pub database: PathBuf,
    pub database_bytes: u64,
    pub risks: Vec<Risk>,
    pub daemon: Option<DaemonStatus>,
    /// How the last daemon ended, if none is running.
    pub last_daemon: Option<LastDaemon>,
    /// Why the running daemon refused the settings file, or would refuse it at a reload.
    pub settings_error: Option<String>,
    pub roots: Vec<RootStatus>,
    pub absent_agents: Vec<&'static str>,
    pub files_behind: usize,
    pub bytes_behind: u64,
    /// Stored sessions that match `exclude_projects`, without their subagents.
    pub excluded_sessions: usize,
    pub push: Option<PushStatus>,
    pub consumers: Vec<ConsumerStatus>,
    #[serde(flatten)]
    pub health: Health,
    /// If no root exists, the folders that were tried.
    #[serde(skip)]
    pub missing_roots: Vec<(&'static str, PathBuf)>,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

#[derive(Default, Serialize)]
pub(crate) struct DaemonStatus {
    pub pid: u32,
    /// `None` while the daemon is starting.
    #[serde(serialize_with = "serialize_time")]
    pub started_at: Option<Timestamp>,
    pub log: Option<String>,
    pub watches: usize,
    pub max_watches: usize,
    pub polled: Vec<Polled>,
    pub error: Option<String>,
    /// Set if changes have waited too long while the daemon read nothing.
    #[serde(serialize_with = "serialize_time")]
    pub stuck_since: Option<Timestamp>,
    pub given_up: Vec<String>,
    /// It runs a program that has since been replaced.
    pub outdated: bool,
}

#[derive(Serialize)]
pub(crate) struct LastDaemon {
    /// `None` if the daemon was killed.
    #[serde(serialize_with = "serialize_time")]
    pub stopped_at: Option<Timestamp>,
    pub error: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct RootStatus {
    pub agent: &'static str,
    #[serde(serialize_with = "serialize_path")]
    pub path: PathBuf,
    pub files: usize,
    /// The root's file system hangs, so nothing is read from it and `files` is 0.
    pub unresponsive: bool,
}

/// What the roots hold, and how much of it is unread.
#[derive(Default)]
struct Backlog {
    roots: Vec<RootStatus>,
    files: usize,
    bytes: u64,
    oldest_change: Option<Timestamp>,
}

impl Status {
    /// The agents that have a root, each with its number of files.
    pub fn files_by_agent(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let agents = self.roots.chunk_by(|one, next| one.agent == next.agent);
        agents.map(|roots| (roots[0].agent, roots.iter().map(|root| root.files).sum()))
    }
}

impl App {
    /// Reads the settings file itself. A mistake in the file is only reported while a daemon runs,
    /// because that daemon keeps its old settings.
    pub fn status(&self) -> Result<Status> {
        match self.with_settings() {
            Ok(app) => app.gather_status(None),
            Err(error) if self.has_daemon() => self.gather_status(Some(format!("{error:#}"))),
            Err(error) => Err(error),
        }
    }

    fn gather_status(&self, settings_error: Option<String>) -> Result<Status> {
        let (store, database) = (self.open()?, &self.config.database);
        let state = State::of_running(database);
        let sources = self.sources_in_use(&store, state.as_ref())?;
        let backlog = Backlog::measure(&store, &sources, state.as_ref())?;
        let health = store.health()?;
        let settings_error = settings_error.or_else(|| state.as_ref()?.reload_error.clone());
        let daemon = Lock::holder(database, Lock::DAEMON).map(|holder| match state {
            Some(state) => DaemonStatus {
                stuck_since: stuck_since(&state, backlog.oldest_change, health.last_read_at, Timestamp::now()),
                outdated: state.program.is_outdated(),
                pid: state.pid,
                started_at: Some(state.started_at),
                log: state.log,
                watches: state.coverage.watches,
                max_watches: state.coverage.budget,
                polled: state.coverage.polled,
                error: state.error,
                given_up: state.given_up,
            },
            None => DaemonStatus { pid: holder.as_raw().cast_unsigned(), ..DaemonStatus::default() },
        });
        let last_daemon = State::last(database)
            .filter(|_| daemon.is_none())
            .map(|State { stopped_at, error, .. }| LastDaemon { stopped_at, error });
        let is_absent = |agent: &&str| backlog.roots.iter().all(|root| root.agent != *agent);
        let missing_roots = if backlog.roots.is_empty() { &sources.roots[..] } else { &[] };
        Ok(Status {
            database: database.clone(),
            database_bytes: store.size(),
            risks: risks(&store)?,
            daemon,
            last_daemon,
            settings_error,
            absent_agents: agents::ALL.iter().map(|agent| agent.name()).filter(is_absent).collect(),
            warnings: if backlog.roots.is_empty() { self.config.check_roots(&sources.roots) } else { Vec::new() },
            missing_roots: missing_roots.iter().map(|root| (root.agent.name(), root.path.clone())).collect(),
            roots: backlog.roots,
            files_behind: backlog.files,
            bytes_behind: backlog.bytes,
            excluded_sessions: store.sessions_in(&sources.excluded_projects)?.len(),
            push: self.push_status(&store)?,
            health,
            consumers: ConsumerStatus::of_all(&store)?,
        })
    }

    /// A running daemon's roots come first, because a service has its own variables.
    fn sources_in_use(&self, store: &Store, daemon: Option<&State>) -> Result<Sources> {
        let mut ours = self.config.sources()?;
        let Some(daemon) = daemon else { return Ok(ours.add_projects(store).map(|_| ours)?) };
        let roots =
            daemon.roots.iter().filter_map(|root| Some(AgentRoot::new(agents::named(&root.agent)?, root.path.clone())));
        Ok(Sources { roots: roots.collect(), exclusions: Exclusions::new(&daemon.exclude)?, ..ours })
    }
}

impl Backlog {
    fn measure(store: &Store, sources: &Sources, daemon: Option<&State>) -> Result<Self> {
        let mut backlog = Self::default();
        for root in &sources.roots {
            // The daemon may be stuck in a read although listing works, and its word saves the wait.
            let mut daemon_roots = daemon.iter().flat_map(|daemon| &daemon.roots);
            let survey = if daemon_roots.any(|known| known.unresponsive && known.path == root.path) {
                Survey::unresponsive()
            } else if root.is_missing() {
                continue;
            } else {
                survey(store, root, &sources.exclusions)?
            };
            let (files, unresponsive) = (survey.files, survey.is_unresponsive);
            backlog.roots.push(RootStatus { agent: root.agent.name(), path: root.path.clone(), files, unresponsive });
            let mut unread = Vec::new();
            for (transcript, size) in survey.changed {
                let seen = store.file_state(&transcript.file)?.unwrap_or_default();
                if seen.failure.is_none() && !seen.refused {
                    backlog.files += 1;
                    backlog.bytes += size.saturating_sub(seen.matched_bytes);
                    unread.push(transcript.file.path);
                }
            }
            if !unread.is_empty() {
                let changed_at = stall::call(&root.path, move || oldest_change(&unread)).flatten();
                backlog.oldest_change = backlog.oldest_change.into_iter().chain(changed_at).min();
            }
        }
        Ok(backlog)
    }
}

fn oldest_change(files: &[PathBuf]) -> Option<Timestamp> {
    let files = files.iter().inspect(|_| stall::progress());
    files.filter_map(|file| Timestamp::from_second(file.metadata().ok()?.ctime()).ok()).min()
}

/// When the daemon got stuck. Only the disk and the archive are consulted, because a hung daemon cannot report it.
fn stuck_since(
    daemon: &State,
    oldest_change: Option<Timestamp>,
    last_progress: Option<Timestamp>,
    now: Timestamp,
) -> Option<Timestamp> {
    let since = oldest_change?.max(daemon.started_at).max(last_progress.unwrap_or_default());
    let is_slow = |it: &Polled| it.cause.is_slow_mount();
    let rotation = if daemon.coverage.polled.iter().any(is_slow) { SLOW_MOUNT_ROTATION } else { Duration::ZERO };
    Duration::try_from(now.duration_since(since))
        .is_ok_and(|waited| waited > STUCK_AFTER + daemon.delay + rotation)
        .then_some(since)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::watch::PollCause;

    #[test]
    fn a_daemon_is_stuck_only_if_a_change_has_waited_and_nothing_else_was_read() {
        let minute = |minute: i64| Timestamp::from_second(minute * 60).ok();
        let daemon = State { started_at: minute(10).unwrap(), ..State::default() };
        let judge = |daemon, change, progress| stuck_since(daemon, change, progress, minute(20).unwrap());

        assert_eq!(judge(&daemon, minute(15), minute(12)), minute(15));
        assert_eq!(judge(&daemon, minute(1), None), minute(10));
        assert_eq!(judge(&daemon, None, minute(12)), None, "it is idle");
        assert_eq!(judge(&daemon, minute(20), minute(12)), None, "the change is fresh");
        assert_eq!(judge(&daemon, minute(1), minute(20)), None, "it is importing");
        let slow = State { delay: Duration::from_secs(600), ..daemon.clone() };
        assert_eq!(judge(&slow, minute(15), minute(12)), None, "it polls seldom");
        let mut sampled = daemon.clone();
        sampled.coverage.polled.push(Polled { path: "/mnt".into(), cause: PollCause::NetworkMount });
        assert_eq!(judge(&sampled, minute(15), minute(12)), None, "an old file waits for its turn");
    }
}
