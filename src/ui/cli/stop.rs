//! `wakelog stop`

use std::io::Write;

use serde::Serialize;

use super::terminal::{Out, duration};
use super::{Context, Exit};
use crate::daemon::{self, State};
use crate::sync::Report;

/// Stop the daemon, wait until it has gone, and say what it did
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog stop")]
pub(super) struct Args {}

#[derive(Serialize)]
struct Summary {
    /// Whether one was running.
    stopped: bool,
    pid: Option<u32>,
    duration_ms: Option<i128>,
    #[serde(flatten)]
    report: Option<Report>,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let pid = daemon::stop(&context.database)?;
        let done = State::last(&context.database)
            .filter(|state| Some(state.pid) == pid)
            .and_then(|state| Some((state.stopped_at?.duration_since(state.started_at), state.report)));
        match (pid, done) {
            _ if context.json() => out.json(&Summary {
                stopped: pid.is_some(),
                pid,
                duration_ms: done.map(|(ran, _)| ran.as_millis()),
                report: done.map(|(_, report)| report),
            }),
            (None, _) => writeln!(out, "The daemon is not running."),
            (Some(pid), None) => writeln!(out, "Stopped process {pid}, which left no report."),
            (Some(pid), Some((ran, report))) => {
                writeln!(out, "Stopped process {pid} after {}: stored {report}.", duration(ran))
            }
        }?;
        Ok(Exit::Success)
    }
}
