//! `wakelog usage`

mod explanation;
mod limits;
mod notes;
mod render;
mod spreadsheet;

use jiff::tz::TimeZone;

use super::filters::{FilterArgs, explain_unknown_project};
use super::team::PersonArgs;
use super::terminal::{Out, eprint_line};
use super::{Context, Exit};
use crate::app::{By, InvalidInput, UsageRequest, time_zone};
use crate::model::counted;

/// How many rows a terminal shows unless `--limit` says otherwise.
const TERMINAL_ROWS: usize = 31;

/// Count tokens and estimate their cost at API list prices
#[derive(clap::Args)]
#[command(after_help = "\
--limit keeps the latest or the most costly rows; the total always covers them all.

Examples:
  wakelog usage --since 2w
  wakelog usage --session last
  wakelog usage --limits
  wakelog usage --by block --since today
  wakelog usage --by month,project --csv")]
pub(super) struct Args {
    /// What a row stands for; several keys split it further. A block is Claude's five hours, and person needs --team [default: day]
    #[arg(long, value_name = "KEY,...", value_delimiter = ',')]
    by: Vec<By>,
    /// Explain one session's cost; with --by or a filter, only keep to that session and its subagents
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Show the plan limits that agents last reported
    #[arg(long, conflicts_with_all = ["by", "session", "csv", "project", "since", "until", "limit"])]
    limits: bool,
    /// The zone in which days begin, such as UTC or Asia/Tokyo [default: the local one]
    #[arg(long, value_name = "ZONE", value_parser = time_zone)]
    timezone: Option<TimeZone>,
    /// Print the rows as CSV
    #[arg(long)]
    csv: bool,
    /// Download the current prices first, and keep them for later reports
    #[arg(long, conflicts_with = "team")]
    update_prices: bool,
    #[command(flatten)]
    pub team: PersonArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        if self.csv && context.json() {
            return Err(InvalidInput("give --csv or --json, not both".to_owned()).into());
        }
        let zone = self.timezone.unwrap_or_else(TimeZone::system);
        let mut filter = self.team.narrow(self.filters.resolve_in(zone.clone())?);
        if self.update_prices {
            let models = context.app.update_prices()?;
            eprint_line(format_args!("Downloaded the prices of {}.", counted(models, "model")));
        }
        let (view, session) = (context.read()?, self.session.as_deref());
        if self.limits {
            let limits = view.limits(&self.filters.agent)?;
            if context.json() {
                out.json_lines(&limits)?;
            } else {
                limits::write(&limits, &zone, out)?;
            }
            return Ok(Exit::Success);
        }
        if let Some(id) =
            session.filter(|_| self.by.is_empty() && self.filters.is_empty() && self.team.person.is_none() && !self.csv)
        {
            let explanation = view.explain_cost(id, filter.limit)?;
            if context.json() {
                out.json(&explanation)?;
            } else {
                explanation::write(&explanation, &zone, &view, context, out)?;
            }
            return Ok(Exit::Success);
        }

        let by = if self.by.is_empty() { vec![session.map_or(By::Day, |_| By::Turn)] } else { self.by };
        // A period bounds the rows, unless they are turns.
        let is_bounded = session.is_some() || filter.since.is_some() && !by.contains(&By::Turn);
        if out.width().is_some() && !context.json() && !self.csv && !is_bounded {
            filter.limit = filter.limit.or(Some(TERMINAL_ROWS));
        }
        let request = UsageRequest { filter, by, zone };
        let report = view.usage(&request, session)?;
        if context.json() {
            out.json(&report)?;
        } else if self.csv {
            spreadsheet::write(&report, out)?;
        } else if report.total.responses == 0 {
            explain_unknown_project(&view, &request.filter)?;
            let is_narrowed = !self.filters.is_empty()
                || self.team.person.is_some()
                || session.is_some()
                || request.by.contains(&By::Block);
            eprint_line(if is_narrowed { "No usage matches." } else { "No usage is recorded yet." });
            crate::ui::usage_notes::future(&report).into_iter().for_each(eprint_line);
        } else {
            render::table(&report, session.is_some(), &request.zone, &view, out)?;
            notes::write(&report, &request.zone, context, out)?;
        }
        Ok(Exit::Success)
    }
}
