//! `wakelog sync`

use std::io::Write;

use serde::Serialize;

use super::terminal::{Out, duration, with_progress_bar};
use super::{Context, Exit};
use crate::app::SyncReport;
use crate::model::counted;

/// Take in all that is new, then exit
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog sync --root claude=/mnt/backup/.claude")]
pub(super) struct Args {
    /// Read every file and every stored original again
    #[arg(long)]
    full: bool,
}

#[derive(Serialize)]
struct Summary {
    files: usize,
    #[serde(flatten)]
    report: SyncReport,
    duration_ms: i128,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let synced = with_progress_bar(|progress| context.app.sync(self.full, progress))?;
        context.warn(&synced.warnings);
        let (files, report, took) = (synced.files, synced.report, synced.duration);

        if report.damaged_lines > 0 {
            tracing::warn!("skipped {}; `wakelog status` says where", counted(report.damaged_lines, "damaged line"));
        }
        if context.json() {
            out.json(&Summary { files, report, duration_ms: took.as_millis() })?;
        } else {
            writeln!(out, "Checked {} in {}: stored {report}.", counted(files, "file"), duration(took))?;
        }
        Ok(Exit::Success)
    }
}
