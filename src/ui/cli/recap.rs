//! `wakelog recap`

use super::filters::{FilterArgs, explain_unknown_project};
use super::team::PersonArgs;
use super::terminal::Out;
use super::{Context, Exit};
use crate::model::secrets::Secrets;

/// Sum up the last seven days as Markdown, by project: what was asked, changed and spent
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wakelog recap\n  wakelog recap --since yesterday --project .\n  wakelog recap --since month > report.md"
)]
pub(super) struct Args {
    /// Leave keys, tokens and passwords as they are
    #[arg(long)]
    reveal: bool,
    /// Do not use the pager
    #[arg(long)]
    no_pager: bool,
    #[command(flatten)]
    pub team: PersonArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let filter = self.team.narrow(self.filters.resolve()?);
        let view = context.read_with(Secrets::masked_unless(self.reveal))?;
        let recap = view.recap(&filter)?;
        explain_unknown_project(&view, &filter)?;
        if context.json() {
            out.json(&recap)?;
            return Ok(Exit::Success);
        }
        if !self.no_pager {
            out.page()?;
        }
        recap.write_markdown(out)?;
        Ok(Exit::Success)
    }
}
