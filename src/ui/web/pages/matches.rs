//! The lines that have exact text or match a regular expression, by session.

use std::time::Duration;

use anyhow::Result;
use maud::{Markup, html};

use crate::app::{Excerpt, GrepLimits, InvalidInput, Location, Pattern, Place, Session, Syntax, Within};
use crate::model::with_commas;
use crate::ui::web::links::Links;
use crate::ui::web::params::{ListParams, Mode};
use crate::ui::web::parts::{self, empty};
use crate::ui::web::routes::Request;

const MAX_PATTERN_BYTES: usize = 1000;
const SESSIONS: usize = 15;
const LINES_PER_SESSION: usize = 4;
const LINES_WITHIN_ONE: usize = 300;
const LINE_WIDTH: usize = 180;
const MARKS: usize = 6;

/// A page answers with what it has found by then, and links to the rest of the search.
const TIME: Duration = Duration::from_millis(80);

pub(super) fn matches(Request { view, links, .. }: &Request, params: &ListParams, text: &str) -> Result<Markup> {
    if text.len() > MAX_PATTERN_BYTES {
        return Err(InvalidInput(format!("a pattern may have at most {MAX_PATTERN_BYTES} bytes")).into());
    }
    // As in most editors, a capital letter makes the search mind case.
    let ignore_case = !text.contains(char::is_uppercase);
    let syntax = Syntax { ignore_case, fixed: params.mode != Some(Mode::Regex), whole_words: false };
    let pattern = Pattern::new(&[text.to_owned()], syntax).map_err(InvalidInput::from)?;
    let places = if params.scope.is_some() { vec![Place::Prompt, Place::Reply] } else { Vec::new() };
    let within = Within { filter: params.filter()?, session: params.session.clone(), places };
    let (offset, is_within_one) = (params.offset.unwrap_or(0), params.session.is_some());
    let lines_per_group = if is_within_one { LINES_WITHIN_ONE } else { LINES_PER_SESSION };
    let found =
        view.first_matches(&pattern, &within, &GrepLimits { offset, groups: SESSIONS, lines_per_group, time: TIME })?;
    let rest = ListParams { offset: Some(found.searched), ..params.clone() };
    Ok(html! {
        @if !found.groups.is_empty() {
            ol.cards {
                @for group in &found.groups {
                    @let session = &group.session;
                    li.card.matches {
                        a.title href=(links.session(&session.id)) { (parts::title(session)) }
                        p.facts {
                            @if let Some(project) = &session.project { b { (project) } }
                            span { (session.agent) }
                            @if let Some(at) = session.listed_at() { span { (parts::day_and_clock(at)) } }
                        }
                        @for text in &group.found {
                            @for line in text.lines.iter().filter(|line| line.is_match) {
                                @let line = line.excerpt.unindented().shortened(LINE_WIDTH);
                                a.passage href=(link(links, &text.location, &line)) data-stop {
                                    (place(&text.location, session)) code { (parts::marked(&line)) }
                                }
                            }
                        }
                        @if group.has_more && is_within_one { p.cut { "These are the first " (LINES_WITHIN_ONE) " lines. Narrow the search to see others." } }
                        @else if group.has_more {
                            @let all = ListParams { session: Some(session.id.clone()), offset: None, ..params.clone() };
                            a.all href=(links.list("", &all)) { "All matches in this session" }
                        }
                    }
                }
            }
        }
        @if found.searched < found.total {
            p.pager {
                span.muted { "Searched " (with_commas(found.searched)) " of " (with_commas(found.total)) " sessions" }
                a rel="next" data-more href=(links.list("", &rest)) { "Search older ones →" }
            }
        } @else if found.groups.is_empty() && offset == 0 {
            @let ranked = ListParams { mode: None, session: None, ..params.clone() };
            (empty("No line matches", html! { p { a href=(links.list("", &ranked)) { "Try the best match" } ", which forgives typos and other forms of a word." } }))
        } @else if !is_within_one {
            p.pager { span.muted { "Searched all " (with_commas(found.total)) " sessions" } }
        }
    })
}

/// A link that opens the step, with what matched marked.
pub(super) fn link(links: &Links, location: &Location, excerpt: &Excerpt) -> String {
    let mut marks = Vec::from_iter(excerpt.segments().filter(|(_, is_marked)| *is_marked).map(|(text, _)| text));
    marks.dedup();
    marks.truncate(MARKS);
    let id = &location.session_id;
    location.position.map_or_else(|| links.session(id), |position| links.step(id, position, marks))
}

/// Says where in a top-level session a match lies.
pub(super) fn place(location: &Location, top: &Session) -> Markup {
    html! {
        span.place {
            @if location.session_id != top.id { "subagent " }
            @match (location.place, &location.tool) {
                (Place::Input, Some(tool)) => (tool),
                (Place::Result, _) => "output",
                (place, _) => (place),
            }
        }
    }
}
