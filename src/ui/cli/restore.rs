//! `wakelog restore`

use std::io::Write;
use std::path::PathBuf;

use anstyle::Style;

use super::filters::{FilterArgs, explain_unknown_project};
use super::terminal::{BAD, DIM, GOOD, NOTE, Out, bytes, clean_line, eprint_line};
use super::{Context, Exit};
use crate::app::{Filter, InvalidInput, Restoration, Restored, RestoredSession};
use crate::model::counted;

/// Write a session's files back, byte for byte, so that its agent can resume it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wakelog restore 4379d1bf\n  wakelog restore last --to /tmp/look\n  wakelog restore --project shop --since 2w"
)]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`
    #[arg(conflicts_with = "FilterArgs")]
    id: Option<String>,
    /// Write the original paths below this folder instead
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    /// Also write the earlier versions of rewritten files, as NAME.version-N
    #[arg(long)]
    all_versions: bool,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        if self.id.is_none() && self.filters.is_empty() && self.filters.limit.is_none() {
            let usage = "name a session, or choose some with --project, --agent, --since, --until or --limit";
            return Err(InvalidInput(usage.to_owned()).into());
        }
        let filter = self.filters.resolve()?;
        explain_unknown_project(&context.read()?, &filter)?;
        let Some(id) = &self.id else { return self.restore_many(&filter, context, out) };
        let restored = context.app.restore(id, self.to.as_deref(), self.all_versions)?;
        if context.json() {
            out.json(&restored)?;
        } else {
            write_files(&restored, context, out)?;
            write_resume(&restored, out)?;
        }
        check(&restored).map(|()| Exit::Success)
    }

    fn restore_many(&self, filter: &Filter, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let (mut whole, mut failed) = (0, 0);
        // A closed pipe must not end the restoring, since it counts as success.
        let mut printed = Ok(());
        for restored in context.app.restore_matching(filter, self.to.as_deref(), self.all_versions)? {
            if let Ok(restored) = &restored {
                printed = printed
                    .and_then(
                        |()| if context.json() { out.json(restored) } else { write_files(restored, context, out) },
                    )
                    .and_then(|()| out.flush());
            }
            match restored.and_then(|restored| check(&restored)) {
                Ok(()) => whole += 1,
                Err(error) => {
                    eprint_line(clean_line(&format!("{error:#}")));
                    failed += 1;
                }
            }
        }
        anyhow::ensure!(failed == 0, "{failed} of {} not restored in full", counted(whole + failed, "session"));
        printed?;
        if !context.json() {
            let hint = if whole > 0 { " `wakelog restore ID` says how to resume one." } else { "" };
            writeln!(out, "Restored {}.{hint}", counted(whole, "session"))?;
        }
        Ok(Exit::Success)
    }
}

/// Fails if any file did.
fn check(restored: &RestoredSession) -> anyhow::Result<()> {
    let mut failures = restored.files.iter().filter_map(|file| match &file.outcome {
        Restoration::Failed(reason) => Some((file.path.display(), reason)),
        _ => None,
    });
    if let Some((path, reason)) = failures.next() {
        anyhow::bail!("{} of {} files not restored; {path}: {reason}", 1 + failures.count(), restored.files.len());
    }
    Ok(())
}

fn write_files(restored: &RestoredSession, context: &Context, out: &mut Out) -> std::io::Result<()> {
    for file in &restored.files {
        let (style, word, note) = describe(file);
        writeln!(out, "{} {} ({note})", out.paint(style, word), context.pretty(&file.path))?;
    }
    Ok(())
}

/// What became of a file, as a word and a note.
pub(super) fn describe(Restored { bytes: size, outcome, .. }: &Restored) -> (Style, &'static str, String) {
    match outcome {
        Restoration::Written => (GOOD, "restored", bytes(*size)),
        Restoration::Present => (DIM, "present ", "already there".to_owned()),
        Restoration::Superseded => (DIM, "left out", "an earlier version; --all-versions writes it".to_owned()),
        Restoration::Partial => (NOTE, "salvaged", format!("{} of a damaged file", bytes(*size))),
        Restoration::Failed(reason) => (BAD, "failed  ", clean_line(reason).into_owned()),
    }
}

fn write_resume(restored: &RestoredSession, out: &mut Out) -> std::io::Result<()> {
    if let Some(reason) = &restored.not_resumable {
        writeln!(out, "\nIt cannot be resumed from these files: {}.", clean_line(reason))?;
    }
    restored.resume.iter().try_for_each(|resume| writeln!(out, "\nResume it with:\n  {}", clean_line(resume)))
}
