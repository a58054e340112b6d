//! `wakelog scrub`

use std::io::{self, IsTerminal, Read, Write};

use anyhow::Result;

use super::matches::{label, show_command};
use super::terminal::{Column, NOTE, Out, Table, ask, clean_line, eprint_line, eprint_list, with_named_bar};
use super::{Context, Exit};
use crate::app::{FoundSecret, InvalidInput, MAX_SECRET_BYTES, ScrubReport, Secret};
use crate::model::counted;
use crate::model::secrets::Secrets;

/// Overwrite one secret everywhere in the archive, and keep it out; the agents' files are not touched
#[derive(clap::Args)]
#[command(after_help = "\
The secret is read from a hidden prompt or from standard input, never from an argument.

Examples:
  wakelog scrub --list
  wakelog scrub
  wakelog scrub --yes < leaked.pem")]
pub(super) struct Args {
    /// Only list, masked, what looks like a secret and where it is
    #[arg(long, conflicts_with = "yes")]
    list: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Caught so that the parser's error does not repeat a secret.
    #[arg(hide = true)]
    mistaken: Vec<String>,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> Result<Exit> {
        if !self.mistaken.is_empty() {
            let why =
                "an argument would stay in your shell's history; run `wakelog scrub` alone, and it asks for the secret";
            return Err(InvalidInput(why.to_owned()).into());
        }
        if self.list {
            return list(context, out);
        }
        let secret = Secret::parse(&read_secret()?).map_err(InvalidInput::from)?;
        context.refresh()?;
        let plan = with_named_bar("Searching", |progress| context.app.plan_scrub(&secret, progress))?;
        if !self.yes && !confirm(&with_named_bar("Searching", |progress| context.app.preview_scrub(&plan, progress))?)?
        {
            eprint_line("Nothing was scrubbed. To go ahead without being asked, pass --yes.");
            return Ok(Exit::Failure);
        }

        let report = with_named_bar("Scrubbing", |progress| context.app.scrub(&plan, progress))?;
        if context.json() {
            out.json(&report)?;
        } else {
            writeln!(out, "Scrubbed {}. Later syncs and imports leave it out.", describe(&report))?;
            if !report.files.is_empty() {
                writeln!(out, "The agents' own files still have it:")?;
                report.files.iter().try_for_each(|file| writeln!(out, "  {}", context.pretty(file.as_ref())))?;
            }
            writeln!(out, "So does any earlier backup or export. Revoke the secret if you have not.")?;
        }
        let damaged = counted(report.damaged_originals, "damaged original");
        anyhow::ensure!(report.damaged_originals == 0, "{damaged} may still have it; run `wakelog repair`");
        Ok(Exit::Success)
    }
}

fn read_secret() -> Result<String> {
    if io::stdin().is_terminal() {
        write!(io::stderr(), "Secret (not shown): ")?;
        return Ok(console::Term::stderr().read_secure_line()?);
    }
    io::read_to_string(io::stdin().take(MAX_SECRET_BYTES as u64 + 1))
        .map_err(|error| InvalidInput(format!("cannot read the secret from standard input: {error}")).into())
}

fn describe(report: &ScrubReport) -> String {
    // A title from an index file is in no stored file.
    let sessions = report.session_ids.len() as u64;
    format!("{} in {}", counted(report.occurrences.max(sessions), "occurrence"), counted(sessions, "session"))
}

fn confirm(found: &ScrubReport) -> io::Result<bool> {
    eprint_list(found.session_ids.iter().map(|id| clean_line(id)));
    // A pipe has been read to its end, so it cannot answer.
    if !io::stdin().is_terminal() {
        eprint_line(format_args!("Found {}.", describe(found)));
        return Ok(false);
    }
    ask(format_args!("Overwrite {}? This cannot be undone.", describe(found)))
}

fn list(context: &Context, out: &mut Out) -> Result<Exit> {
    let view = context.read_with(Secrets::Masked)?;
    let secrets = view.secrets()?;
    if context.json() {
        out.json_lines(&secrets)?;
        return Ok(Exit::Success);
    }
    let Some(first) = secrets.first() else {
        eprint_line("The masking rules find no secret. They can miss one.");
        return Ok(Exit::Success);
    };
    let mut table = Table::new([
        Column::number("#"),
        Column::text("SECRET"),
        Column::number("TIMES").drop_order(2),
        Column::text("SESSION").styled(NOTE),
        Column::number("STEP"),
        Column::text("IN").shrinks_to(8).drop_order(1),
        Column::text("PROJECT").shrinks_to(10).drop_order(3),
    ]);
    for FoundSecret { secret, start, length, count, location } in &secrets {
        table.add([
            secret.to_string(),
            format!("{start}… ({length} characters)"),
            count.to_string(),
            view.short_id(&location.session_id)?.to_owned(),
            location.position.map(|position| position.to_string()).unwrap_or_default(),
            label(location),
            location.project.clone().unwrap_or_default(),
        ]);
    }
    table.write(out)?;
    out.flush()?;
    show_command(&view, &first.location)?.inspect(|command| eprint_line(format_args!("\nTo see the first: {command}")));
    Ok(Exit::Success)
}
