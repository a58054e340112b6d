//! `wakelog export`

use super::terminal::Out;
use super::{Context, Exit};
use crate::app::InvalidInput;
use crate::model::secrets::Secrets;

/// Write a whole session as Markdown or JSON, with secrets masked
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wakelog export last > session.md\n  wakelog export 4379d1bf --json > session.json"
)]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`
    id: String,
    /// Leave out thinking, injected text, and what tools were given and returned
    #[arg(long)]
    brief: bool,
    /// Leave keys, tokens and passwords as they are
    #[arg(long)]
    reveal: bool,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        if context.json() && self.brief {
            return Err(InvalidInput("--brief is for Markdown; JSON always has the whole session".to_owned()).into());
        }
        let view = context.read_with(Secrets::masked_unless(self.reveal))?;
        if context.json() {
            out.json(&view.export(&self.id)?)?;
        } else {
            view.export_markdown(&self.id, self.brief, out)?;
        }
        Ok(Exit::Success)
    }
}
