//! `wakelog backup`

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use super::filters::{FilterArgs, explain_unknown_project};
use super::terminal::{Out, bytes, with_named_bar};
use super::{Context, Exit};
use crate::app::InvalidInput;
use crate::model::counted;
use crate::sys::scratch::Scratch;

/// Copy the archive, or some of its sessions, to one file; the daemon may keep running
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wakelog backup /mnt/backup/sessions.db\n  wakelog backup --project shop shop.db\n  \
                        ssh box wakelog backup --since 1w - | wakelog import -"
)]
pub(super) struct Args {
    /// The file to write, or `-` for standard output
    file: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let is_stream = self.file.as_os_str() == "-";
        if is_stream && std::io::stdout().is_terminal() {
            return Err(InvalidInput("a backup is not text; send it to a pipe, or name a file".to_owned()).into());
        }
        let is_filtered = !self.filters.is_empty() || self.filters.limit.is_some();
        let filter = self.filters.resolve()?;
        explain_unknown_project(&context.read()?, &filter)?;
        Scratch::remove_all_on_signal()?;
        let (app, filter) = (&context.app, is_filtered.then_some(&filter));
        if is_stream {
            with_named_bar("Backing up", |progress| app.stream_backup(out, filter, progress))?;
            return Ok(Exit::Success);
        }
        let backup = with_named_bar("Backing up", |progress| app.back_up(&self.file, self.force, filter, progress))?;
        if context.json() {
            out.json(&backup)?;
        } else {
            let (sessions, path) = (counted(backup.sessions, "session"), context.pretty(&backup.path));
            writeln!(out, "Backed up {sessions} to {path} ({}).", bytes(backup.bytes))?;
        }
        Ok(Exit::Success)
    }
}
