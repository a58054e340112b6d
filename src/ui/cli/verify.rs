//! `wakelog verify`

use std::io::Write;

use super::terminal::{BAD, GOOD, Out, clean_line};
use super::{Context, Exit};
use crate::app::Fault;
use crate::model::counted;

/// Check the database, the stored originals, and the archive against the files on disk
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog verify --db /mnt/backup/sessions.db")]
pub(super) struct Args {}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let verdict = context.app.verify()?;
        let exit = if verdict.ok { Exit::Success } else { Exit::Failure };
        if context.json() {
            out.json(&verdict)?;
            return Ok(exit);
        }
        for Fault { path, detail, remedy } in &verdict.problems {
            writeln!(out, "{}: {}\n  To mend it: {remedy}", context.pretty(path), out.paint(BAD, clean_line(detail)))?;
        }
        let outcome = match verdict.problems.len() {
            0 => out.paint(GOOD, "all is well".to_owned()),
            faults => out.paint(BAD, counted(faults, "fault")),
        };
        let (originals, files) =
            (counted(verdict.originals_checked, "stored original"), counted(verdict.files_compared, "file"));
        writeln!(out, "Checked the database, {originals} and {files} on disk: {outcome}.")?;
        if verdict.files_behind > 0 {
            writeln!(
                out,
                "{} changed since the last sync; `wakelog sync` takes that in.",
                counted(verdict.files_behind, "file")
            )?;
        }
        Ok(exit)
    }
}
