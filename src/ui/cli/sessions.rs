//! `wakelog sessions`

use super::filters::FilterArgs;
use super::terminal::{Column, DIM, GOOD, NOTE, Out, Table, eprint_line, local_time, short_count};
use super::{Context, Exit};
use crate::app::{Listed, Paging, View};

/// How many sessions a terminal shows unless `--limit` says otherwise.
const TERMINAL_ROWS: usize = 30;

/// List sessions, the most recently active first
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wakelog sessions --project shop --since 2w\n  wakelog sessions --active")]
pub(super) struct Args {
    /// Only those running now: in the middle of a turn, or active in the last ten minutes
    #[arg(long)]
    active: bool,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let (filter, view) = (self.filters.resolve()?, context.read()?);
        let fits_screen = filter.limit.is_none() && out.width().is_some() && !context.json();
        let paging = Paging::first(if fits_screen { Some(TERMINAL_ROWS) } else { filter.limit });
        let mut page = view.sessions(&filter, self.active, paging)?;
        if context.json() {
            page.try_for_each(|listed| anyhow::Ok(out.json(&listed?)?))?;
            return Ok(Exit::Success);
        }
        let sessions: Vec<Listed> = page.by_ref().collect::<anyhow::Result<_>>()?;
        if sessions.is_empty() {
            eprint_line(if self.active {
                "No session is running."
            } else if self.filters.is_empty() && self.filters.limit != Some(0) {
                "There are no sessions yet."
            } else {
                "No session matches."
            });
        } else {
            table(&view, sessions)?.write(out)?;
            if fits_screen && page.next_offset().is_some() {
                std::io::Write::flush(out)?;
                eprint_line("There are more; use --limit, or a filter.");
            }
        }
        Ok(Exit::Success)
    }
}

fn table(view: &View, sessions: Vec<Listed>) -> anyhow::Result<Table> {
    let has_activity = sessions.iter().any(|listed| listed.activity.is_some());
    let mut columns = vec![
        Column::text("ID").styled(NOTE),
        Column::text("AGENT").drop_order(2),
        Column::text("UPDATED").styled(DIM).drop_order(1),
        Column::text("PROJECT").shrinks_to(10).drop_order(3),
        Column::number("PROMPTS").drop_order(5),
        Column::number("CALLS").drop_order(6),
        Column::number("TOKENS").drop_order(4),
        Column::text("TITLE").shrinks_to(28),
    ];
    if has_activity {
        columns.insert(1, Column::text("ACTIVITY").styled(GOOD));
    }
    let mut table = Table::new(columns);
    for Listed { session, prompts, tool_calls, total_tokens, activity } in sessions {
        let marks = [(session.parent_id.is_some(), "↳ "), (!session.on_disk, "(archived) ")];
        let marks: String = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
        let id = view.short_id(&session.id)?.to_owned();
        let first = [id].into_iter().chain(activity.map(|activity| activity.to_string()));
        table.add(first.chain([
            session.agent,
            session.updated_at.map(local_time).unwrap_or_default(),
            session.project.unwrap_or_default(),
            prompts.to_string(),
            tool_calls.to_string(),
            total_tokens.map_or_else(|| "-".to_owned(), short_count),
            marks + session.title.as_deref().unwrap_or_default(),
        ]));
    }
    Ok(table)
}
