//! `wakelog import`

use std::io::{IsTerminal, Write, stdin};
use std::path::PathBuf;

use super::terminal::{Out, clean_line, with_named_bar};
use super::{Context, Exit};
use crate::app::InvalidInput;
use crate::model::counted;
use crate::sys::scratch::Scratch;

/// Merge another archive, a home folder from another machine, or an export of ChatGPT or claude.ai
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wakelog import laptop.db\n  wakelog import ~/Downloads/chatgpt.zip\n  wakelog import /mnt/old/home/ann --machine old-laptop\n  \
                        ssh box wakelog backup --since 1w - | wakelog import -"
)]
pub(super) struct Args {
    /// An archive or a backup, a home folder, an export's zip, folder or JSON file, or `-` for standard input
    #[arg(value_name = "FILE|DIR")]
    from: PathBuf,
    /// The name of the machine that it is from [default: the name in the archive, else the folder's]
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let (is_stream, machine) = (self.from.as_os_str() == "-", self.machine.as_deref());
        if is_stream && stdin().is_terminal() {
            return Err(InvalidInput("pipe a backup into `import -`, or name a file".to_owned()).into());
        }
        Scratch::remove_all_on_signal()?;
        let imported = with_named_bar("Importing", |progress| match is_stream {
            true => context.app.import_stream(&mut stdin().lock(), machine, progress),
            false => context.app.import(&self.from, machine, progress),
        })?;
        if context.json() {
            out.json(&imported)?;
            return Ok(Exit::Success);
        }
        writeln!(out, "Imported {}.", imported.report)?;
        if let sessions @ 1.. = imported.refused_sessions {
            writeln!(out, "Left out {} that you have forgotten or excluded.", counted(sessions, "session"))?;
        }
        if let files @ 1.. = imported.unknown_files {
            writeln!(
                out,
                "Left out {} that this wakelog cannot read; upgrade it and import again.",
                counted(files, "file")
            )?;
        }
        if !imported.forgotten_elsewhere.is_empty() {
            writeln!(out, "These sessions were forgotten there, and stay here until you forget them too:")?;
            imported.forgotten_elsewhere.iter().try_for_each(|id| writeln!(out, "  {}", clean_line(id)))?;
        }
        Ok(Exit::Success)
    }
}
