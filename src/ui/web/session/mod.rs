//! A session's page: an outline of its prompts beside the document.

mod chart;
mod document;
mod header;
mod outline;
mod step;
mod turn;

use anyhow::Result;
use maud::{Markup, html};

use self::document::MAX_SCORED_STEPS;
pub(super) use self::document::{Document, Medium, Totals};
use super::layout::{Page, Section, Updates};
use super::links::with_query;
use super::params::{Direction, Part, SessionParams};
use super::parts;
use super::routes::{Answer, Request};
use crate::app::{DocumentPage, Results, Turn, Turns};
use crate::model::with_commas;

/// Summing up a longer session would hold up its page, so the script asks for that afterwards.
const SUMMED_AT_ONCE: u64 = 1200;

/// The outline of a longer session covers only one page.
const OUTLINED_WHOLE: u64 = 5000;

pub(super) fn page(Request { view, links, .. }: &Request, id: &str, params: &SessionParams) -> Result<Answer> {
    let session = view.transcript(id, Results::Ends)?;
    let focus = match params.turn {
        Some(turn) => Some(*session.positions_of(Turns::Numbered(turn, Some(turn)))?.start()),
        None => match (params.failure, params.at) {
            (Some(direction), Some(at)) => session.failure_from(at, direction == Direction::Next)?.or(Some(at)),
            _ => params.at,
        },
    };
    let page = session.page_at(focus.unwrap_or(1))?;
    let (mut shown, mut changed_from) = (page.positions.clone(), *page.positions.start());
    if let Some(seen) = params.after.filter(|_| !params.totals) {
        let Some(change) = session.first_change(seen, &page)? else { return Ok(Answer::Unchanged) };
        (shown, changed_from) = (change.turn_start..=*shown.end(), change.position);
    }
    let (is_short, is_embedded) = (session.last_position <= SUMMED_AT_ONCE, params.part == Some(Part::Body));
    let transcript = view.transcript(id, session.results_for(changed_from..=*shown.end())?)?.with_asked_diffs();
    let totals = (!is_embedded && (is_short || params.totals)).then(|| Totals::of(view, &transcript)).transpose()?;
    let outline = match &totals {
        Some(_) if session.last_position <= OUTLINED_WHOLE => transcript.outline(Turns::All)?,
        Some(_) => transcript.outline_at(page.positions.clone())?,
        None => transcript.bare_outline_at(page.positions.clone())?,
    };
    let medium = Medium::Served { links, reveal: params.reveal };
    let mut document = Document::new(view, &transcript, medium, totals.as_ref(), is_embedded);
    let activity = transcript.activity()?;
    (document.focus, document.page) = (focus, page.positions.clone());
    (document.is_running, document.changed_from) = (activity.is_some(), changed_from);
    let (turns, own) = (document.turns(shown, &outline)?, links.session(&document.session.id));
    if is_embedded {
        let label = if page.count > 1 { "Read on, on its own page" } else { "Open it on its own page" };
        return Ok(Answer::Part(html! { (turns) footer.links { a href=(own) { (label) } } }));
    }

    let pager = pager(&page, &own, params.reveal, transcript.last_position);
    let header = header::header(&document, activity)?;
    // An update of a long session has no totals, and must leave those that the page has.
    let keeps_totals = totals.is_none() && params.after.is_some();
    let content = html! {
        (header)
        #totals data-live[!keeps_totals] { (header::totals(&document, &outline)?) }
        #pages-before data-live { @if page.number > 1 { (pager) } }
        #turns data-live data-appends[params.after.is_some()] { (turns) }
        #pages-after data-live { @if page.count > 1 { (pager) } }
        button #follow.with-script type="button" hidden { "New steps ↓" }
    };
    let state = activity.map(|activity| format!("{} · ", parts::activity(activity).1)).unwrap_or_default();
    let title = state + parts::title(&document.session);
    Ok(Answer::Page(Page {
        updates: Updates::After(session.seen),
        continues: (totals.is_none() && params.after.is_none() && session.last_position <= MAX_SCORED_STEPS)
            .then_some("totals=true"),
        ..Page::new(title, Section::Sessions, beside_outline(&document, &outline, keeps_totals, content))
    }))
}

pub(super) fn whole(document: &Document, outline: &[Turn], turns: Markup) -> Result<Markup> {
    let (header, totals) = (header::header(document, None)?, header::totals(document, outline)?);
    Ok(beside_outline(document, outline, false, html! { (header) #totals { (totals) } #turns { (turns) } }))
}

/// One step with all that is known of it, or a part of that for the session's page.
pub(super) fn step_page(request: &Request, id: &str, position: u64, params: &SessionParams) -> Result<Answer> {
    let Request { view, links, .. } = request;
    let transcript = view.transcript(id, Results::Whole)?.with_diffs();
    let document = Document::new(view, &transcript, Medium::Served { links, reveal: params.reveal }, None, false);
    let (step, session) = (transcript.step(position)?, &document.session);
    Ok(match params.part {
        Some(Part::Body) => Answer::Part(document.whole_step(&step)?),
        Some(Part::Raw) => Answer::Part(document.raw_records(position)?),
        None => {
            let body = html! {
                main #main.column {
                    p.crumbs { a href=(links.step(&session.id, position, [])) { (parts::title(session)) } }
                    h1 { "Step " (position) }
                    .body { (document.whole_step(&step)?) }
                    h2 { "Raw record" }
                    .body { (document.raw_records(position)?) }
                }
            };
            Answer::Page(Page::new(format!("Step {position} of {}", parts::title(session)), Section::Sessions, body))
        }
    })
}

fn beside_outline(document: &Document, outline: &[Turn], is_update: bool, content: Markup) -> Markup {
    html! { .session { (outline::outline(document, outline, is_update)) main #main { (content) } } }
}

fn pager(page: &DocumentPage, session: &str, reveal: bool, last_position: u64) -> Markup {
    let to = |at| with_query(session.to_owned(), &SessionParams { at: Some(at), reveal, ..SessionParams::default() });
    let failure = |at, direction| {
        with_query(
            session.to_owned(),
            &SessionParams { at: Some(at), failure: Some(direction), reveal, ..SessionParams::default() },
        )
    };
    let (first, last) = page.positions.clone().into_inner();
    html! {
        p.pager {
            @if page.number > 1 {
                a href=(to(1)) { "First" }
                a rel="prev" href={ (to(first - 1)) "#" (first - 1) } { "← Earlier" }
                a.previous-failure hidden href=(failure(first, Direction::Previous)) { "Previous failure" }
            }
            span.muted { "Steps " (with_commas(first)) "–" (with_commas(last)) " of " (with_commas(last_position)) }
            @if page.number < page.count {
                a rel="next" href={ (to(last + 1)) "#" (last + 1) } { "Later →" }
                a.next-failure hidden href=(failure(last, Direction::Next)) { "Next failure" }
                a.last href={ (to(last_position)) "#" (last_position) } { "Last" }
            }
        }
    }
}
