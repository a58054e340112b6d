//! `wakelog sessions`

use std::io::Write;
use std::path::PathBuf;

use super::filters::{FilterArgs, explain_unknown_project};
use super::matches::{self, show_command, write_match};
use super::team::PersonArgs;
use super::terminal::{Column, DIM, GOOD, NOTE, Out, Table, eprint_line, joined, local_time, short_count};
use super::{Context, Exit, commit};
use crate::app::{Listed, Paging, SessionQuery, SortKey, TopSession, View};

/// How many sessions a terminal shows unless `--limit` says otherwise.
const TERMINAL_ROWS: usize = 30;

/// How many sessions words find unless `--limit` says otherwise.
const MATCHES: usize = 10;

/// List sessions, or find one from what you remember of it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wakelog sessions --project shop --since monday
  wakelog sessions why did the checkout test keep failing
  wakelog sessions --since month --sort cost
  wakelog sessions --file src/cart.py
  wakelog sessions --commit HEAD
  wakelog sessions --active")]
pub(super) struct Args {
    /// Rank sessions by these words, in any form and with typos; double quotes make an exact phrase
    words: Vec<String>,
    /// Only those that changed this file, or anything in this folder
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    /// The sessions behind a commit of this checkout, with the evidence, the best supported first
    #[arg(long, value_name = "REV", conflicts_with_all = ["words", "active", "sort", "no_subagents"])]
    commit: Option<String>,
    /// Only those running now: in the middle of a turn, or active in the last ten minutes
    #[arg(long)]
    active: bool,
    /// List top-level sessions in this order, the latest or greatest first
    #[arg(long, value_name = "KEY")]
    sort: Option<SortKey>,
    /// Fold subagents into their parents, as on a terminal
    #[arg(long)]
    no_subagents: bool,
    #[command(flatten)]
    pub team: PersonArgs,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let mut query = SessionQuery::new(&self.words.join(" "), self.team.narrow(self.filters.resolve()?))?;
        (query.only_active, query.sort) = (self.active, self.sort);
        let view = context.read()?;
        if let Some(path) = &self.file {
            query.filter = view.having_changed(path, query.filter)?;
        }
        if let Some(revision) = &self.commit {
            return commit::run(revision, &query.filter, &view, context, out);
        }
        let is_terminal = out.width().is_some() && !context.json();
        let (shown, has_more) = if is_terminal || self.no_subagents || self.sort.is_some() || query.has_words() {
            write_top_level(&view, &query, context, out)?
        } else {
            (write_all(&view, &query, context, out)?, false)
        };
        out.flush()?;
        if has_more && self.filters.limit.is_none() && !query.has_words() {
            eprint_line("There are more; use --limit, or a filter.");
        }
        if shown == 0 && !explain_unknown_project(&view, &query.filter)? && !context.json() {
            eprint_line(if self.active {
                "No session is running."
            } else if self.filters.is_empty()
                && self.team.person.is_none()
                && self.file.is_none()
                && self.filters.limit != Some(0)
                && !query.has_words()
            {
                "There are no sessions yet."
            } else {
                "No session matches."
            });
        }
        Ok(Exit::Success)
    }
}

/// Lists subagents as sessions of their own. Returns how many rows there were.
fn write_all(view: &View, query: &SessionQuery, context: &Context, out: &mut Out) -> anyhow::Result<usize> {
    let (mut table, mut shown) = (Table::new(columns(view, query, false, out)), 0);
    for listed in view.sessions(&query.filter, query.only_active, Paging::first(query.filter.limit))? {
        if context.json() {
            out.json(&listed?)?
        } else {
            table.add(cells(view, query, &listed?, None)?)
        }
        shown += 1;
    }
    if shown > 0 && !context.json() {
        table.write(out)?;
    }
    Ok(shown)
}

/// Returns how many sessions it wrote, and whether there are more.
fn write_top_level(
    view: &View,
    query: &SessionQuery,
    context: &Context,
    out: &mut Out,
) -> anyhow::Result<(usize, bool)> {
    let terminal = out.width().filter(|_| !context.json());
    let default_limit = if query.has_words() { Some(MATCHES) } else { terminal.map(|_| TERMINAL_ROWS) };
    let width = matches::width(terminal);
    let paging = Paging::first(query.filter.limit.or(default_limit));
    let mut page = view.top_sessions(query, matches::snippet_columns(width), paging)?;
    let sessions: Vec<TopSession> = page.by_ref().collect::<anyhow::Result<_>>()?;
    if context.json() {
        out.json_lines(&sessions)?;
    } else if query.has_words() {
        sessions.iter().try_for_each(|session| write_match(session, view, width, out))?;
        let passage = sessions.first().and_then(|first| first.found.as_ref()?.passage.as_ref());
        if let Some(passage) = passage.filter(|_| terminal.is_some())
            && let Some(command) = show_command(view, &passage.hit.location)?
        {
            out.flush()?;
            eprint_line(format_args!("To read the first: {command}"));
        }
    } else if !sessions.is_empty() {
        let mut table = Table::new(columns(view, query, true, out));
        for session in &sessions {
            table.add(cells(view, query, &session.listed, Some(session))?);
        }
        table.write(out)?;
    }
    Ok((sessions.len(), page.next_offset().is_some()))
}

fn columns(view: &View, query: &SessionQuery, is_folded: bool, out: &Out) -> impl Iterator<Item = Column> + use<> {
    // The column that the list is sorted by is never dropped.
    let droppable = |column: Column, key, order| column.drop_order(if query.sort == Some(key) { 0 } else { order });
    let time = if query.sort == Some(SortKey::Started) { "STARTED" } else { "UPDATED" };
    let columns = [
        Some(Column::text("ID").styled(NOTE)),
        query.only_active.then(|| Column::text("ACTIVITY").styled(GOOD)),
        view.is_team().then(|| Column::text("PERSON").shrinks_to(10)),
        Some(Column::text("AGENT").drop_order(4)),
        Some(droppable(Column::text(time).styled(DIM), SortKey::Started, 1)),
        Some(Column::text("PROJECT").shrinks_to(10).drop_order(3)),
        Some(droppable(Column::number("PROMPTS"), SortKey::Prompts, 5)),
        Some(droppable(Column::number("CALLS"), SortKey::Calls, 7)),
        Some(droppable(Column::number("TOKENS"), SortKey::Tokens, 6)),
        is_folded.then(|| droppable(Column::number("COST"), SortKey::Cost, 2)),
        Some(Column::text("TITLE").shrinks_to(out.width().map_or(0, |width| (width * 2 / 5).clamp(28, 50)))),
    ];
    columns.into_iter().flatten()
}

fn cells(
    view: &View,
    query: &SessionQuery,
    listed: &Listed,
    folded: Option<&TopSession>,
) -> anyhow::Result<Vec<String>> {
    let Listed { session, prompts, tool_calls, total_tokens, activity } = listed;
    let time = if query.sort == Some(SortKey::Started) { session.started_at } else { session.listed_at() };
    let title = [
        session.parent_id.is_some().then(|| "↳".to_owned()),
        (!session.on_disk).then(|| "(archived)".to_owned()),
        folded.filter(|top| top.subagents > 0).map(|top| format!("(+{})", top.subagents)),
        session.title.clone(),
    ];
    let cells = [
        Some(view.short_id(&session.id)?.to_owned()),
        activity.map(|activity| activity.to_string()),
        view.is_team().then(|| session.person.clone().unwrap_or_default()),
        Some(session.agent.clone()),
        Some(time.map(local_time).unwrap_or_default()),
        Some(session.project.clone().unwrap_or_default()),
        Some(prompts.to_string()),
        Some(tool_calls.to_string()),
        Some(total_tokens.map_or_else(|| "-".to_owned(), short_count)),
        folded.map(|top| top.usage.cost_text()),
        Some(joined(title, " ")),
    ];
    Ok(cells.into_iter().flatten().collect())
}
