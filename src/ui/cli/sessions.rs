//! `wakelog sessions`

use super::filters::FilterArgs;
use super::terminal::{Column, DIM, GOOD, NOTE, Out, Table, local_time, short_count, tell};
use super::{Context, Exit};
use crate::store::{Activity, Listed, Session, Store};

/// How many a terminal is shown unless `--limit` says otherwise.
const SCREENFUL: usize = 30;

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
        let mut filter = self.filters.resolve()?;
        let store = context.open()?;
        let fits_screen = filter.limit.is_none() && out.width().is_some() && !context.json();
        if fits_screen {
            filter.limit = Some(SCREENFUL + 1);
        }
        let mut sessions = store.sessions_with_activity(&filter, self.active)?;
        if context.json() {
            for (session, activity) in sessions {
                out.json(&store.with_totals(session, activity)?)?;
            }
        } else if sessions.is_empty() {
            tell(if self.active {
                "No session is running."
            } else if self.filters.is_empty() && self.filters.limit != Some(0) {
                "There are no sessions yet."
            } else {
                "No session matches."
            });
        } else {
            let has_more = fits_screen && sessions.drain(SCREENFUL.min(sessions.len())..).count() > 0;
            table(&store, sessions)?.write(out)?;
            if has_more {
                std::io::Write::flush(out)?;
                tell("There are more; use --limit, or a filter.");
            }
        }
        Ok(Exit::Success)
    }
}

fn table(store: &Store, sessions: Vec<(Session, Option<Activity>)>) -> anyhow::Result<Table> {
    let has_activity = sessions.iter().any(|(_, activity)| activity.is_some());
    let mut columns = vec![
        Column::text("ID").styled(NOTE),
        Column::text("AGENT").expendable(2),
        Column::text("UPDATED").styled(DIM).expendable(1),
        Column::text("PROJECT").shrinks_to(10).expendable(3),
        Column::number("PROMPTS").expendable(5),
        Column::number("CALLS").expendable(6),
        Column::number("TOKENS").expendable(4),
        Column::text("TITLE").shrinks_to(28),
    ];
    if has_activity {
        columns.insert(1, Column::text("ACTIVITY").styled(GOOD));
    }
    let mut table = Table::new(columns);
    for (session, activity) in sessions {
        let Listed { session, prompts, tool_calls, total_tokens, activity } = store.with_totals(session, activity)?;
        let marks = [(session.parent_id.is_some(), "↳ "), (!session.on_disk, "(archived) ")];
        let marks: String = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
        let id = store.short_id(&session.id)?.to_owned();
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
