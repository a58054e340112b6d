//! The list of a session's prompts.

use maud::{Markup, html};

use super::Document;
use crate::app::Turn;
use crate::model::counted;
use crate::model::text::{duration, prose_line};
use crate::ui::web::parts::{day, local};

const PROMPT_WIDTH: usize = 110;

/// With `only_adds` it has only the turns that changed, since the page has costs and files for the others.
pub(super) fn outline(document: &Document, turns: &[Turn], only_adds: bool) -> Markup {
    // A long session's outline covers only this page.
    let earlier = turns.first().map(|turn| turn.position - 1).filter(|&before| before > 0 && !only_adds);
    let later = turns
        .last()
        .map(|turn| turn.last_position + 1)
        .filter(|&after| !only_adds && after <= document.transcript.last_position);
    let turns = Vec::from_iter(turns.iter().filter(|turn| turn.number.is_some()));
    let date = |turn: &Turn| turn.at.map(|at| local(at).date());
    let has_days = turns.windows(2).any(|pair| date(pair[0]) != date(pair[1]));
    html! {
        nav.outline aria-label="Prompts" {
            details #outline-fold open {
                summary { "Prompts" }
                ol #outline data-live data-appends[only_adds] {
                    @if let Some(before) = earlier { li { a.more href=(document.link_to(before)) { "← Earlier prompts" } } }
                    @for (index, turn) in turns.iter().enumerate().filter(|(_, turn)| !only_adds || turn.last_position >= document.changed_from) {
                        @let is_new_day = has_days && index.checked_sub(1).is_none_or(|before| date(turns[before]) != date(turn));
                        li id=(document.id("outline-", turn.position)) .faded[turn.inherited || turn.withdrawn] {
                            @if let Some(date) = date(turn).filter(|_| is_new_day) { p.label { (day(date)) } }
                            (entry(document, turn))
                        }
                    }
                    @if let Some(after) = later { li { a.more href=(document.link_to(after)) { "Later prompts →" } } }
                }
            }
        }
    }
}

fn entry(document: &Document, turn: &Turn) -> Markup {
    let time =
        turn.at.zip(turn.last_at).map(|(first, last)| last.duration_since(first)).filter(|time| time.as_secs() >= 10);
    html! {
        a href=(document.link_to(turn.position)) {
            span.ordinal { (turn.number.unwrap_or_default()) }
            span.asked { (prose_line(turn.prompt.as_deref().unwrap_or("(continued)"), PROMPT_WIDTH)) }
            span.facts {
                @if let Some(interruption) = turn.interruption().filter(|_| document.is_running || turn.withdrawn || turn.ending.is_some()) { span.warn { (interruption) } }
                @if let Some(failures) = turn.failures_phrase() { span.bad { (failures) } }
                @if !turn.changes.files.is_empty() { span { (counted(turn.changes.files.len(), "file")) } }
                @if !turn.changes.commits.is_empty() { span.good { (counted(turn.changes.commits.len(), "commit")) } }
                @if let Some(time) = time { span { (duration(time)) } }
                @if let Some(cost) = turn.cost_text() { span { (cost) } }
            }
        }
    }
}
