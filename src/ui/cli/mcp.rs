//! `wakelog mcp`

use std::io::IsTerminal;

use super::team::TeamArgs;
use super::terminal::eprint_line;
use super::{Context, Exit};
use crate::model::secrets::Secrets;
use crate::ui::mcp;

/// Let an agent search and read the archive: a read-only MCP server on standard input and output
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  claude mcp add --scope user wakelog -- wakelog mcp\n  codex mcp add wakelog -- wakelog mcp"
)]
pub(super) struct Args {
    /// Leave keys, tokens and passwords in replies as they are
    #[arg(long)]
    reveal: bool,
    /// The most bytes in one reply
    #[arg(long, value_name = "BYTES", default_value_t = crate::ui::mcp::DEFAULT_REPLY_BYTES, value_parser = clap::value_parser!(u32).range(4_000..))]
    reply_size: u32,
    #[command(flatten)]
    pub source: TeamArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> anyhow::Result<Exit> {
        if std::io::stdin().is_terminal() {
            eprint_line("This is for an agent to start; `wakelog mcp --help` says how. Ctrl-D ends it.");
        }
        mcp::serve(context.app.clone(), Secrets::masked_unless(self.reveal), self.reply_size as usize)?;
        Ok(Exit::Success)
    }
}
