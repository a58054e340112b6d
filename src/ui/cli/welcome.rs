//! `wakelog` with no command.

use std::io::Write;

use super::terminal::{BOLD, Out, PLAIN};
use super::{Context, Exit};
use crate::model::counted;

/// Stores nothing, so that it answers at once.
pub(super) fn run(context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
    let status = context.app.status()?;
    if context.json() {
        out.json(&status)?;
        return Ok(Exit::Success);
    }
    writeln!(out, "wakelog keeps everything that your coding agents write in one SQLite file.\n")?;
    out.flush()?;
    context.warn(&status.warnings);
    let found = status.files_by_agent().filter(|&(_, files)| files > 0);
    let found = Vec::from_iter(found.map(|(agent, files)| format!("{agent} ({})", counted(files, "file"))));
    let found = if found.is_empty() { "no transcripts".to_owned() } else { found.join(", ") };
    let stored = match status.health.sessions {
        0 => "Nothing is stored yet".to_owned(),
        sessions => format!("The archive has {}", counted(sessions, "session")),
    };
    let (daemon, third) = match status.daemon {
        Some(_) => ("the daemon is running", ("wakelog resume", "Pick a session and carry on with it")),
        None => (
            "the daemon is not running",
            ("wakelog service install", "Keep it current, before agents delete their files"),
        ),
    };
    out.paragraph(PLAIN, &format!("Found {found}."))?;
    writeln!(out, "{stored}, and {daemon}.\n")?;
    let first_two =
        [("wakelog view", "Read and search your sessions in a browser"), ("wakelog usage", "See what they cost")];
    for (command, purpose) in first_two.into_iter().chain([third]) {
        writeln!(out, "  {}  {purpose}", out.paint(BOLD, format!("{command:23}")))?;
    }
    writeln!(out, "\n`wakelog --help` lists every command.")?;
    Ok(Exit::Success)
}
