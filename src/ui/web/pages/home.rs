//! The home page: a search box, then the running and the recent sessions, or else what was found.

use std::time::Duration;

use anyhow::Result;
use axum::http::StatusCode;
use jiff::ToSpan;
use maud::{Markup, html};

use super::{filters, matches};
use crate::app::{Activity, ErrorKind, Outcome, Paging, Results, SessionQuery, SortKey, TopSession};
use crate::model::{Ending, counted};
use crate::ui::remarks::remarks;
use crate::ui::web::layout::{Page, Section, Updates};
use crate::ui::web::params::{ListParams, Mode};
use crate::ui::web::parts::{self, Tone, badge, copyable, empty};
use crate::ui::web::routes::Request;

const LISTED: usize = 40;
const RANKED: usize = 15;
const SNIPPET_WIDTH: usize = 220;

/// A page reads what sessions changed for this long. The script asks again until none is left.
const OUTCOME_TIME: Duration = Duration::from_millis(40);

/// What the lists tell their page.
struct Head {
    title: String,
    lacks_outcomes: bool,
}

/// A session in a list.
struct Card {
    top: TopSession,
    outcome: Option<Outcome>,
}

pub(in crate::ui::web) fn page(request: &Request, params: &ListParams) -> Result<Page> {
    let words = params.q.as_deref().filter(|words| !words.trim().is_empty());
    let mode = params.mode.unwrap_or_default();
    let (mut head, mut status) =
        (Head { title: words.unwrap_or("Sessions").to_owned(), lacks_outcomes: false }, StatusCode::OK);
    let results = match words {
        None if params.session.is_some() => Ok(html! {}),
        None => recent(request, params, &mut head),
        Some(words) if mode == Mode::Ranked && params.session.is_none() => ranked(request, params, words, &mut head),
        Some(words) => matches::matches(request, params, words),
    };
    let results = match results {
        Err(error) if ErrorKind::of(&error) == ErrorKind::InvalidInput => {
            status = StatusCode::BAD_REQUEST;
            empty("That cannot be searched for", html! { p { (parts::sentence(&format!("{error:#}"))) } })
        }
        results => results?,
    };
    let body = html! {
        main #main.column {
            h1.unseen { "Sessions" }
            (form(request, params)?)
            #results data-live { (results) }
        }
    };
    let updates = if words.is_none() { Updates::Throttled } else { Updates::Never };
    let continues = head.lacks_outcomes.then_some("");
    Ok(Page { status, updates, continues, ..Page::new(head.title, Section::Sessions, body) })
}

fn form(request: &Request, params: &ListParams) -> Result<Markup> {
    let within = params.session.as_deref().map(|id| request.view.session(id)).transpose()?;
    let modes = [(Mode::Ranked, "Best match"), (Mode::Exact, "Exact text"), (Mode::Regex, "Regex")];
    let sorts = [(SortKey::Cost, "Cost"), (SortKey::Tokens, "Tokens"), (SortKey::Prompts, "Prompts")];
    let modes = if within.is_some() {
        &modes[1..]
    } else if request.view.is_team() {
        &modes[..1]
    } else {
        &modes[..]
    };
    let hint = if within.is_some() { "Find text in this session" } else { "Find a session from memory" };
    Ok(html! {
        form.search role="search" action=(request.links.to("")) data-instant {
            @if let Some(session) = &within {
                p.crumbs { "Within " a href=(request.links.session(&session.id)) { (parts::title(session)) } }
                input type="hidden" name="session" value=(session.id);
            }
            .box {
                input #search type="search" name="q" value=[&params.q] placeholder=(hint) aria-label="Search"
                    autocomplete="off" spellcheck="false" autofocus[within.is_some()];
                .choices role="radiogroup" aria-label="Kind of search" {
                    @for &(mode, label) in modes {
                        label {
                            input type="radio" name="mode" value=(if mode == Mode::Ranked { String::new() } else { mode.to_string() })
                                checked[params.mode.unwrap_or_default() == mode];
                            (label)
                        }
                    }
                }
            }
            .filters {
                @if within.is_none() { (filters::fields(request, params)?) }
                label.when-ranked {
                    span { "Order" }
                    select name="sort" {
                        option value="" { "Default" }
                        @for (key, label) in sorts { option value=(key) selected[params.sort == Some(key)] { (label) } }
                    }
                }
                label.when-exact {
                    span { "Look in" }
                    select name="scope" {
                        option value="" { "Everything, with tool output" }
                        option value="conversation" selected[params.scope.is_some()] { "Prompts and replies" }
                    }
                }
            }
        }
    })
}

fn recent(request: &Request, params: &ListParams, head: &mut Head) -> Result<Markup> {
    let mut query = SessionQuery::new("", params.filter()?)?;
    (query.sort, query.has_filtered_usage) =
        (params.sort, matches!(params.sort, Some(SortKey::Cost | SortKey::Tokens)));
    let is_partial = query.has_filtered_usage && (params.since.or(params.until).is_some() || params.model.is_some());
    let (mut sessions, more) = list(request, params, &query, LISTED, head)?;
    query.only_active = true;
    let mut running =
        if params.sort.is_none() { list(request, &params.filters(), &query, LISTED, head)?.0 } else { Vec::new() };
    sessions.retain(|card| running.iter().all(|it| it.top.listed.session.id != card.top.listed.session.id));
    running.retain(|_| params.offset.is_none());
    let waiting =
        running.iter().filter(|card| matches!(card.top.listed.activity, Some(Activity::NeedsPerson(_)))).count();
    if waiting > 0 {
        head.title = format!("({waiting} waiting) {}", head.title);
    }
    if sessions.is_empty() && running.is_empty() {
        return nothing(request, params);
    }
    let date = |card: &Card| {
        card.top.listed.session.listed_at().filter(|_| params.sort.is_none()).map(|at| parts::local(at).date())
    };
    let heading = |card: &Card| match date(card) {
        Some(date) if date == parts::today() => "Today".to_owned(),
        Some(date) if date == parts::today().saturating_sub(1.day()) => "Yesterday".to_owned(),
        Some(date) => parts::day(date),
        None => params.sort.map_or("Undated".to_owned(), |key| {
            format!("By {key}{}", if is_partial { " within these filters" } else { "" })
        }),
    };
    Ok(html! {
        @if !running.is_empty() { section #running { h2.label { "Running now" } (rows(request, &running, false)?) } }
        @for day in sessions.chunk_by(|one, next| date(one) == date(next)) {
            section { h2.label { (heading(&day[0])) } (rows(request, day, params.sort.is_some())?) }
        }
        @if let Some(more) = more { p.pager { a rel="next" href=(more) { "More sessions →" } } }
    })
}

fn ranked(request: &Request, params: &ListParams, words: &str, head: &mut Head) -> Result<Markup> {
    let mut query = SessionQuery::new(words, params.filter()?)?;
    query.sort = params.sort;
    let (sessions, more) = list(request, params, &query, RANKED, head)?;
    let exact = request.links.list("", &ListParams { mode: Some(Mode::Exact), offset: None, ..params.clone() });
    Ok(html! {
        @if sessions.is_empty() {
            (empty("No session matches", html! {
                @if request.view.is_team() { p { "This looked in prompts and replies, which is all that the server indexes." } } @else {
                    p { "This looked in prompts, replies and what tools were given. " a href=(exact) { "Look for the exact text in tool output too" } "." }
                }
            }))
        } @else {
            section { h2.label { "Best matches" } (rows(request, &sessions, true)?) }
        }
        @if let Some(more) = more { p.pager { a rel="next" href=(more) { "More matches →" } } }
    })
}

/// One page of sessions, and the address of the next.
fn list(
    request: &Request,
    params: &ListParams,
    query: &SessionQuery,
    limit: usize,
    head: &mut Head,
) -> Result<(Vec<Card>, Option<String>)> {
    let paging = Paging { offset: params.offset.unwrap_or(0), limit: Some(limit) };
    let mut page = request.view.top_sessions(query, SNIPPET_WIDTH, paging)?;
    let sessions: Vec<_> = page.by_ref().collect::<Result<_>>()?;
    let outcomes = request.view.outcomes(sessions.iter().map(|top| &top.listed.session), OUTCOME_TIME)?;
    head.lacks_outcomes |= outcomes.iter().any(Option::is_none);
    let sessions = sessions.into_iter().zip(outcomes).map(|(top, outcome)| Card { top, outcome }).collect();
    let next = page.next_offset().map(|offset| ListParams { offset: Some(offset), ..params.clone() });
    Ok((sessions, next.map(|next| request.links.list("", &next))))
}

fn nothing(request: &Request, params: &ListParams) -> Result<Markup> {
    let similar = request.view.projects_meant(&params.filter()?)?.unwrap_or_default();
    Ok(if params.filters() != ListParams::default() || params.offset.is_some() {
        empty(
            "No session passes these filters",
            html! {
                @for name in similar {
                    @let meant = ListParams { project: Some(name.clone()), ..params.clone() };
                    p { "Did you mean the project " a href=(request.links.list("", &meant)) { (name) } "?" }
                }
                p { a href=(request.links.to("")) { "Show all sessions" } }
            },
        )
    } else if request.view.is_team() {
        empty("There are no sessions yet", html! { p { "They appear here once someone has pushed." } })
    } else if request.import.is_some() {
        empty("Reading your sessions", html! { p { "They appear here as they are read." } })
    } else {
        empty(
            "There are no sessions yet",
            html! {
                p { "Start any coding agent, and its session appears here. If its transcripts are in an unusual folder, name that folder:" }
                p { (copyable("wakelog view --root claude=DIR")) }
                p { a href=(request.links.to("status")) { "See where wakelog looks" } }
            },
        )
    })
}

fn rows(request: &Request, cards: &[Card], has_dates: bool) -> Result<Markup> {
    Ok(html! { ol.cards { @for card in cards { (row(request, card, has_dates)?) } } })
}

fn row(Request { view, links, .. }: &Request, Card { top, outcome }: &Card, has_date: bool) -> Result<Markup> {
    let (listed, session) = (&top.listed, &top.listed.session);
    let hit = top.found.as_ref().and_then(|found| found.passage.as_ref()).map(|passage| &passage.hit);
    let address = match (hit, listed.activity) {
        (Some(hit), _) => matches::link(links, &hit.location, &hit.snippet),
        (None, Some(_)) if !view.is_team() => {
            links.step(&session.id, view.transcript(&session.id, Results::Ends)?.last_position, [])
        }
        (None, _) => links.session(&session.id),
    };
    Ok(html! {
        li.card id={ "session-" (session.id) } {
            header {
                a.title href=(address) data-stop { (parts::title(session)) }
                span.number { @if top.usage.responses > 0 { (top.usage.cost_text()) } }
            }
            p.facts {
                @if let Some((tone, text)) = listed.activity.map(parts::activity) { (badge(tone, text)) }
                @if let Some(person) = &session.person { b { (person) } }
                @if let Some(project) = &session.project { b { (project) } }
                span { (session.agent) }
                @if let Some(at) = session.listed_at() { span { @if has_date { (parts::day_and_clock(at)) } @else { (parts::clock(at)) } } }
                @if listed.prompts > 0 { span { (counted(listed.prompts, "prompt")) } }
                @if top.subagents > 0 { span { (counted(top.subagents, "subagent")) } }
                @if !session.on_disk { span { "only in the archive" } }
                @if let Some(remarks) = remarks(top) { i { (remarks) } }
            }
            p.facts.outcome {
                @if let Some(Outcome { ending, files, lines, commits, pull_requests }) = *outcome {
                    @if ending == Some(Ending::Interrupted) { (badge(Tone::Warn, "interrupted")) }
                    @if ending == Some(Ending::Failed) { (badge(Tone::Bad, "ended in an error")) }
                    @if pull_requests > 0 { span { (counted(pull_requests, "pull request")) } }
                    @if commits > 0 { span { (counted(commits, "commit")) } }
                    @if files > 0 { span { (counted(files, "file")) " " (parts::line_counts(lines)) } }
                }
            }
            @if let Some(hit) = hit { p.passage { (matches::place(&hit.location, session)) span { (parts::marked(&hit.snippet)) } } }
        }
    })
}
