//! `wakelog export`

use std::io::Write;

use super::team::TeamArgs;
use super::terminal::Out;
use super::{Context, Exit};
use crate::app::{InvalidInput, Results};
use crate::model::secrets::Secrets;

/// Write a whole session as Markdown, HTML or JSON, with secrets masked
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wakelog export last > session.md\n  wakelog export 4379d1bf --json > session.json\n  wakelog export last --html > session.html\n  wakelog export last --budget 4000"
)]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`
    id: String,
    /// Leave out thinking, injected text, and what tools were given and returned
    #[arg(long)]
    brief: bool,
    /// Write a handover of at most about this many tokens: the goal, decisions, changes, failures and latest turns
    #[arg(long, value_name = "TOKENS", conflicts_with = "brief")]
    budget: Option<usize>,
    /// Write one HTML file that looks like the viewer, and needs no server
    #[arg(long, conflicts_with_all = ["budget", "json"])]
    html: bool,
    /// Leave keys, tokens and passwords as they are
    #[arg(long)]
    reveal: bool,
    #[command(flatten)]
    pub source: TeamArgs,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        if context.json() && (self.brief || self.budget.is_some()) {
            let flag = if self.brief { "--brief" } else { "--budget" };
            return Err(InvalidInput(format!("{flag} is for Markdown; JSON always has the whole session")).into());
        }
        let view = context.read_with(Secrets::masked_unless(self.reveal))?;
        if self.html {
            crate::ui::web::write_html(&view, &self.id, self.brief, out)?;
        } else if context.json() {
            out.json(&view.export(&self.id)?)?;
        } else if let Some(tokens) = self.budget {
            out.write_all(view.transcript(&self.id, Results::Failures)?.handover(tokens)?.as_bytes())?;
        } else {
            view.export_markdown(&self.id, self.brief, out)?;
        }
        Ok(Exit::Success)
    }
}
