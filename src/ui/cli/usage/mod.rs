//! `wakelog usage`

mod render;
mod spreadsheet;

use jiff::tz::TimeZone;

use super::filters::FilterArgs;
use super::terminal::{Out, eprint_line};
use super::{Context, Exit};
use crate::app::{By, InvalidInput, time_zone};
use crate::model::counted;

/// How many rows a terminal shows unless `--limit` says otherwise.
const TERMINAL_ROWS: usize = 31;

/// Count tokens and estimate their cost at API list prices
#[derive(clap::Args)]
#[command(after_help = "\
--limit keeps the latest or the most costly rows; the total always covers them all.

Examples:
  wakelog usage --since 2w
  wakelog usage --by project --since 2026-01-01 --csv")]
pub(super) struct Args {
    /// What a row stands for; a session includes its subagents
    #[arg(long, value_name = "WHAT", default_value_t)]
    by: By,
    /// The zone in which days begin, such as UTC or Asia/Tokyo [default: the local one]
    #[arg(long, value_name = "ZONE", value_parser = time_zone)]
    timezone: Option<TimeZone>,
    /// Print the rows as CSV
    #[arg(long)]
    csv: bool,
    /// Download the current prices first, and keep them for later reports
    #[arg(long)]
    update_prices: bool,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        if self.csv && context.json() {
            return Err(InvalidInput("give --csv or --json, not both".to_owned()).into());
        }
        let zone = self.timezone.unwrap_or_else(TimeZone::system);
        let mut filter = self.filters.resolve_in(zone.clone())?;
        if out.width().is_some() && !context.json() && !self.csv && filter.since.is_none() {
            filter.limit = filter.limit.or(Some(TERMINAL_ROWS));
        }
        if self.update_prices {
            let models = context.app.update_prices()?;
            eprint_line(format_args!("Downloaded the prices of {}.", counted(models as u64, "model")));
        }
        let view = context.read()?;
        let report = view.usage(&filter, self.by, &zone)?;
        if context.json() {
            out.json(&report)?;
        } else if self.csv {
            spreadsheet::write(&report, out)?;
        } else if report.total.responses == 0 {
            eprint_line(if self.filters.is_empty() { "No usage is recorded yet." } else { "No usage matches." });
        } else {
            render::write(&report, &view, context, out)?;
        }
        Ok(Exit::Success)
    }
}
