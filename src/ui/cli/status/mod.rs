//! `wakelog status`: gathers the facts. They are its JSON as they are.

mod push;
mod render;

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::terminal::Out;
use super::{Context, Exit};
use crate::agents;
use crate::daemon::State;
use crate::export::feed::ConsumerStatus;
use crate::model::{serialize_path, serialize_time};
use crate::store::{Health, Store};
use crate::sync::{AgentRoot, Sources, survey};
use crate::sys::lock::Lock;
use crate::watch::{Exclusions, Polled};

/// A daemon that leaves a change unread for this long, and reads nothing else either, is stuck.
const PATIENCE: Duration = Duration::from_secs(60);

/// Say whether it is working: the daemon, the roots, and whatever was skipped
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog status --json | jq .bytes_behind")]
pub(super) struct Args {}

#[derive(Serialize)]
struct Status {
    #[serde(serialize_with = "serialize_path")]
    database: PathBuf,
    database_bytes: u64,
    daemon: Option<Daemon>,
    /// How the last daemon ended, if none is running.
    last_daemon: Option<LastDaemon>,
    /// Why a running daemon has refused the settings file, or would.
    settings_error: Option<String>,
    roots: Vec<Root>,
    absent_agents: Vec<&'static str>,
    files_behind: usize,
    bytes_behind: u64,
    push: Option<push::Push>,
    consumers: Vec<ConsumerStatus>,
    #[serde(flatten)]
    health: Health,
}

#[derive(Default, Serialize)]
struct Daemon {
    pid: u32,
    /// `None` while it is starting.
    #[serde(serialize_with = "serialize_time")]
    started_at: Option<Timestamp>,
    log: Option<String>,
    watches: usize,
    max_watches: usize,
    polled: Vec<Polled>,
    error: Option<String>,
    /// Since when it has read nothing although changes were waiting, if that is too long.
    #[serde(serialize_with = "serialize_time")]
    stuck_since: Option<Timestamp>,
    given_up: Vec<String>,
}

#[derive(Serialize)]
struct LastDaemon {
    /// `None` if it was killed.
    #[serde(serialize_with = "serialize_time")]
    stopped_at: Option<Timestamp>,
    error: Option<String>,
}

#[derive(Serialize)]
struct Root {
    agent: &'static str,
    #[serde(serialize_with = "serialize_path")]
    path: PathBuf,
    files: usize,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        // A running daemon goes on with the settings that it has, so there is still much to tell.
        let (context, settings_error) = match context.with_settings() {
            Ok(context) => (context, None),
            Err(error) if context.has_daemon() => (context.clone(), Some(format!("{error:#}"))),
            Err(error) => return Err(error),
        };
        let context = &context;
        let status = Status::gather(context, &context.open_as_is()?, settings_error)?;
        if context.json() {
            out.json(&status)?;
        } else {
            render::write(&status, context, out)?;
        }
        Ok(Exit::Success)
    }
}

impl Status {
    fn gather(context: &Context, store: &Store, settings_error: Option<String>) -> anyhow::Result<Self> {
        let state = State::of_running(&context.database);
        let sources = sources_in_use(context, state.as_ref())?;
        let (mut roots, mut files_behind, mut bytes_behind) = (Vec::new(), 0, 0);
        let mut oldest_change = None;
        for root in sources.roots.iter().filter(|root| root.path.exists()) {
            let survey = survey(store, root, &sources.exclusions)?;
            roots.push(Root { agent: root.agent.name(), path: root.path.clone(), files: survey.files });
            for (transcript, size) in survey.changed {
                let seen = store.file_state(&transcript.file)?.unwrap_or_default();
                if seen.failure.is_none() && !seen.refused {
                    files_behind += 1;
                    bytes_behind += size.saturating_sub(seen.matched_bytes);
                    let changed_at = (transcript.file.path.metadata().ok())
                        .and_then(|file| Timestamp::from_second(file.ctime()).ok());
                    oldest_change = oldest_change.into_iter().chain(changed_at).min();
                }
            }
        }
        if roots.is_empty() {
            context.explain_missing_roots(&sources);
        }
        let health = store.health()?;
        let settings_error = settings_error.or_else(|| state.as_ref()?.reload_error.clone());
        let daemon = Lock::holder(&context.database, Lock::DAEMON).map(|holder| match state {
            Some(state) => Daemon {
                stuck_since: stuck_since(&state, oldest_change, health.last_read_at, Timestamp::now()),
                pid: state.pid,
                started_at: Some(state.started_at),
                log: state.log,
                watches: state.coverage.watches,
                max_watches: state.coverage.budget,
                polled: state.coverage.polled,
                error: state.error,
                given_up: state.given_up,
            },
            None => Daemon { pid: holder.as_raw().cast_unsigned(), ..Daemon::default() },
        });
        let last_daemon = State::last(&context.database)
            .filter(|_| daemon.is_none())
            .map(|State { stopped_at, error, .. }| LastDaemon { stopped_at, error });
        Ok(Self {
            database: context.database.clone(),
            database_bytes: store.size(),
            daemon,
            last_daemon,
            settings_error,
            absent_agents: agents::ALL
                .iter()
                .map(|agent| agent.name())
                .filter(|&agent| roots.iter().all(|root| root.agent != agent))
                .collect(),
            roots,
            files_behind,
            bytes_behind,
            push: push::Push::gather(context, store)?,
            health,
            consumers: ConsumerStatus::of_all(store)?,
        })
    }
}

/// A service has other variables than this terminal, so a running daemon is believed first.
fn sources_in_use(context: &Context, daemon: Option<&State>) -> anyhow::Result<Sources> {
    let ours = context.sources(&[])?;
    let Some(daemon) = daemon else { return Ok(ours) };
    let roots = daemon
        .roots
        .iter()
        .filter_map(|root| Some(AgentRoot { agent: agents::named(&root.agent)?, path: root.path.clone() }));
    Ok(Sources { roots: roots.collect(), exclusions: Exclusions::new(&daemon.exclude)?, ..ours })
}

/// Judged by the disk and the archive alone, since a daemon that hangs cannot say so.
fn stuck_since(
    daemon: &State,
    oldest_change: Option<Timestamp>,
    last_progress: Option<Timestamp>,
    now: Timestamp,
) -> Option<Timestamp> {
    let since = oldest_change?.max(daemon.started_at).max(last_progress.unwrap_or_default());
    Duration::try_from(now.duration_since(since)).is_ok_and(|waited| waited > PATIENCE + daemon.delay).then_some(since)
}

#[cfg(test)]
mod tests {
    use super::*;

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
    }
}
