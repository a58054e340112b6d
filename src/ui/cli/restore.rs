//! `wakelog restore`

use std::io::Write;
use std::path::PathBuf;

use super::terminal::{BAD, DIM, GOOD, Out, bytes, clean_line};
use super::{Context, Exit};
use crate::app::{Restoration, Restored, RestoredSession};

/// Write a session's files back, byte for byte, so that its agent can resume it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wakelog restore 4379d1bf\n  wakelog restore last --to /tmp/look")]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`
    id: String,
    /// Write the original paths below this folder instead
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    /// Also write the earlier versions of rewritten files, as NAME.version-N
    #[arg(long)]
    all_versions: bool,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        context.refresh()?;
        let restored = context.app.restore(&self.id, self.to.as_deref(), self.all_versions)?;
        if context.json() {
            out.json(&restored)?;
        } else {
            write(&restored, context, out)?;
        }
        let mut failures = restored.files.iter().filter_map(|file| match &file.outcome {
            Restoration::Failed(reason) => Some((file.path.display(), reason)),
            _ => None,
        });
        if let Some((path, reason)) = failures.next() {
            anyhow::bail!("{} of {} files not restored; {path}: {reason}", 1 + failures.count(), restored.files.len());
        }
        Ok(Exit::Success)
    }
}

fn write(restored: &RestoredSession, context: &Context, out: &mut Out) -> std::io::Result<()> {
    for Restored { path, bytes: size, outcome } in &restored.files {
        let (style, word, note) = match outcome {
            Restoration::Written => (GOOD, "restored", bytes(*size)),
            Restoration::Present => (DIM, "present ", "already there".to_owned()),
            Restoration::Superseded => (DIM, "left out", "an earlier version; --all-versions writes it".to_owned()),
            Restoration::Failed(reason) => (BAD, "failed  ", clean_line(reason).into_owned()),
        };
        writeln!(out, "{} {} ({note})", out.paint(style, word), context.pretty(path))?;
    }
    if let Some(reason) = &restored.not_resumable {
        writeln!(out, "\nIt cannot be resumed from these files: {}.", clean_line(reason))?;
    }
    restored.resume.iter().try_for_each(|resume| writeln!(out, "\nResume it with:\n  {}", clean_line(resume)))
}
