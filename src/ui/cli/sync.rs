//! `wakelog sync`

use std::io::{IsTerminal, Write};

use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use serde::Serialize;

use super::terminal::{Out, duration};
use super::{Context, Exit};
use crate::daemon;
use crate::model::counted;
use crate::store::Store;
use crate::sync::{Report, Synced, sync_once};

/// Less than this is read before anyone could see a progress bar.
const WORTH_A_BAR: u64 = 16 << 20;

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
    report: Report,
    duration_ms: i128,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let (began, store) = (Timestamp::now(), Store::create(&context.database)?);
        if self.full {
            store.write_with_retry(|writer| writer.mark_all_stale())?;
        }
        context.explain_missing_roots(&context.sources(&[])?);
        let Synced { files, report } = sync_with_progress(context, &store)?;
        if report.bytes_read > 0 {
            daemon::request_rescan(&context.database);
        }
        let took = Timestamp::now().duration_since(began);

        if report.damaged_lines > 0 {
            tracing::warn!("skipped {}; `wakelog status` says where", counted(report.damaged_lines, "damaged line"));
        }
        if context.json() {
            out.json(&Summary { files, report, duration_ms: took.as_millis() })?;
        } else {
            writeln!(out, "Checked {} in {}: stored {report}.", counted(files as u64, "file"), duration(took))?;
        }
        Ok(Exit::Success)
    }
}

pub(super) fn sync_with_progress(context: &Context, store: &Store) -> anyhow::Result<Synced> {
    let style =
        ProgressStyle::with_template("Syncing {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left")?;
    let mut bar = None;
    let synced = sync_once(store, context.sources(&[])?, |left| {
        if bar.is_none() && left > WORTH_A_BAR && std::io::stderr().is_terminal() {
            bar = Some(ProgressBar::new(left).with_style(style.clone()));
        }
        if let Some(bar) = &bar {
            bar.set_position(bar.length().unwrap_or(left).saturating_sub(left));
        }
    });
    bar.iter().for_each(ProgressBar::finish_and_clear);
    Ok(synced?)
}
