//! `wakelog status`

use super::terminal::{BOLD, Out};
use super::{Context, Exit};
use crate::ui::status::sections;

/// The indentation of a wrapped line, a little wider than a heading.
const WRAPPED: &str = "            ";

/// Say whether it is working: the daemon, the roots, and whatever was skipped
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog status --json | jq .bytes_behind")]
pub(super) struct Args {
    /// Also list what works: every root, the watches, the log and the consumers
    #[arg(long)]
    full: bool,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let status = context.app.status()?;
        context.warn(&status.warnings);
        if context.json() {
            out.json(&status)?;
            return Ok(Exit::Success);
        }
        for (mut heading, lines) in sections(&status, context.app.config(), self.full) {
            for line in lines {
                let lead = format!("{} ", out.paint(BOLD, format!("{:9}", std::mem::take(&mut heading))));
                let text: String = line.into_iter().map(|(style, text)| out.paint(style, text).to_string()).collect();
                out.indented(&lead, WRAPPED, &text)?;
            }
        }
        Ok(Exit::Success)
    }
}
