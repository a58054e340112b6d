//! `wakelog stop`

use std::io::Write;

use serde::Serialize;

use super::terminal::{Out, duration};
use super::{Context, Exit};
use crate::app::SyncReport;

/// Stop the daemon, wait until it has gone, and say what it did
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog stop")]
pub(super) struct Args {}

#[derive(Serialize)]
struct Summary {
    /// Whether a daemon was running.
    stopped: bool,
    pid: Option<u32>,
    duration_ms: Option<i128>,
    #[serde(flatten)]
    report: Option<SyncReport>,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let stopped = context.app.stop_daemon()?;
        let pid = stopped.as_ref().map(|daemon| daemon.pid);
        let done = stopped.and_then(|daemon| daemon.run).map(|run| (run.duration, run.report));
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
