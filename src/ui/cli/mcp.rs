//! `wakelog mcp`

use std::io::IsTerminal;

use super::terminal::tell;
use super::{Context, Exit};
use crate::model::secrets::Secrets;
use crate::ui::mcp::{self, Config};

/// Let an agent search and read the archive: a read-only MCP server on standard input and output
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  claude mcp add --scope user wakelog -- wakelog mcp\n  codex mcp add wakelog -- wakelog mcp"
)]
pub(super) struct Args {
    /// Leave keys, tokens and passwords in replies as they are
    #[arg(long)]
    reveal: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> anyhow::Result<Exit> {
        // A wrong archive is reported at once, where whoever registers the server will see it.
        let store = context.open_as_is()?;
        if std::io::stdin().is_terminal() {
            tell("This is for an agent to start; `wakelog mcp --help` says how. Ctrl-D ends it.");
        }
        mcp::serve(
            store,
            Config {
                sources: context.may_sync().then(|| context.sources(&[])).transpose()?,
                usage: context.usage_settings(),
                secrets: Secrets::masked_unless(self.reveal),
            },
        )?;
        Ok(Exit::Success)
    }
}
