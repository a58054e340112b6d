//! `wakelog status`: gathers the facts. They are its JSON as they are.

mod render;

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::terminal::Out;
use super::{Context, Exit};
use crate::agents;
use crate::daemon::{Lock, State};
use crate::model::{serialize_path, serialize_time};
use crate::store::{Health, Store};
use crate::sync::{AgentRoot, Sources, survey};
use crate::watch::{Coverage, Exclusions};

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
    roots: Vec<Root>,
    absent_agents: Vec<&'static str>,
    files_behind: usize,
    bytes_behind: u64,
    #[serde(flatten)]
    health: Health,
}

#[derive(Serialize)]
struct Daemon {
    pid: u32,
    /// `None` while it is starting.
    #[serde(serialize_with = "serialize_time")]
    started_at: Option<Timestamp>,
    #[serde(flatten)]
    coverage: Coverage,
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
        let status = Status::gather(context, &context.open_as_is()?)?;
        if context.json() {
            out.json(&status)?;
        } else {
            render::write(&status, context, out)?;
        }
        Ok(Exit::Success)
    }
}

impl Status {
    fn gather(context: &Context, store: &Store) -> anyhow::Result<Self> {
        let state = State::of_running(&context.database);
        let sources = sources_in_use(context, state.as_ref())?;
        let (mut roots, mut files_behind, mut bytes_behind) = (Vec::new(), 0, 0);
        for root in sources.roots.iter().filter(|root| root.path.exists()) {
            let survey = survey(store, root, &sources.exclusions)?;
            roots.push(Root {
                agent: root.agent.name(),
                path: root.path.clone(),
                files: survey.files,
            });
            for (transcript, size) in survey.changed {
                let seen = store.sighting(&transcript.file)?.unwrap_or_default();
                if seen.failure.is_none() && !seen.refused {
                    files_behind += 1;
                    bytes_behind += size.saturating_sub(seen.reach);
                }
            }
        }
        if roots.is_empty() {
            context.explain_missing_roots(&sources);
        }
        let daemon = Lock::holder(&context.database, Lock::DAEMON).map(|holder| match state {
            Some(State { pid, started_at, coverage, error, .. }) => {
                Daemon { pid, started_at: Some(started_at), coverage, error }
            }
            None => Daemon {
                pid: holder.as_raw().cast_unsigned(),
                started_at: None,
                coverage: Coverage::default(),
                error: None,
            },
        });
        Ok(Self {
            database: context.database.clone(),
            database_bytes: store.size(),
            daemon,
            absent_agents: agents::ALL
                .iter()
                .map(|agent| agent.name())
                .filter(|&agent| roots.iter().all(|root| root.agent != agent))
                .collect(),
            roots,
            files_behind,
            bytes_behind,
            health: store.health()?,
        })
    }
}

/// A service has other variables than this terminal, so a running daemon is believed first.
fn sources_in_use(context: &Context, daemon: Option<&State>) -> anyhow::Result<Sources> {
    let ours = context.sources(&[])?;
    let Some(daemon) = daemon else { return Ok(ours) };
    let roots = daemon.roots.iter().filter_map(|root| {
        Some(AgentRoot { agent: agents::named(&root.agent)?, path: root.path.clone() })
    });
    Ok(Sources { roots: roots.collect(), exclusions: Exclusions::new(&daemon.exclude)?, ..ours })
}
