//! `wakelog repair`

use std::io::Write;
use std::path::PathBuf;

use super::terminal::{BAD, GOOD, Out, PLAIN, bytes, clean_line, with_named_bar};
use super::{Context, Exit};
use crate::app::Loss;
use crate::model::counted;
use crate::sys::scratch::Scratch;

/// Rebuild a damaged archive from what it still holds, the agents' files and a backup
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wakelog repair\n  wakelog repair --from /mnt/backup/sessions.db")]
pub(super) struct Args {
    /// Also take what this backup holds
    #[arg(long, value_name = "BACKUP")]
    from: Option<PathBuf>,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        Scratch::remove_all_on_signal()?;
        let repaired = with_named_bar("Repairing", |progress| context.app.repair(self.from.as_deref(), progress))?;
        if context.json() {
            out.json(&repaired)?;
            return Ok(Exit::Success);
        }
        write!(out, "Rebuilt the archive with {}. ", counted(repaired.sessions, "session"))?;
        match (repaired.lost.len(), repaired.notes.is_empty()) {
            (0, true) => writeln!(out, "{}", out.paint(GOOD, "Nothing was lost."))?,
            (0, false) => writeln!(out, "Every file that was found is whole.")?,
            (files, _) => {
                writeln!(out, "{}", out.paint(BAD, format!("Bytes of {} are lost:", counted(files, "file"))))?
            }
        }
        for Loss { path, session_id, size, ranges } in &repaired.lost {
            let session = session_id.as_deref().map(|id| format!(" (session {})", clean_line(id))).unwrap_or_default();
            let lost = bytes(ranges.iter().map(|range| range.end - range.start).sum());
            let ranges: Vec<_> = ranges.iter().map(|range| format!("{} to {}", range.start, range.end)).collect();
            writeln!(
                out,
                "  {}{session}: {lost} of {}, bytes {}",
                context.pretty(path),
                bytes(*size),
                ranges.join(", ")
            )?;
        }
        repaired.notes.iter().try_for_each(|note| out.paragraph(PLAIN, note))?;
        writeln!(out, "The damaged file is now {}.", context.pretty(&repaired.damaged_archive))?;
        writeln!(out, "`forget` and `scrub` do not reach it, so delete it when you are done.")?;
        Ok(Exit::Success)
    }
}
