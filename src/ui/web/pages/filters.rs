//! The controls that narrow a list.

use anyhow::Result;
use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use crate::app::{FilterChoices, UsageRequest};
use crate::ui::web::params::{AllTime, ListParams};
use crate::ui::web::parts::{choice, today};
use crate::ui::web::routes::Request;

const USUAL_DAYS: i32 = 30;
const PERIODS: [(&str, i32); 4] = [("7 days", 7), ("30 days", USUAL_DAYS), ("90 days", 90), ("Year", 365)];

/// The fields of a form. With the script, a change applies at once.
pub(super) fn fields(request: &Request, params: &ListParams) -> Result<Markup> {
    let FilterChoices { projects, agents, machines, people } = request.view.filter_choices()?;
    Ok(html! {
        (select("Person", "person", &people, &params.person))
        (select("Project", "project", &projects, &params.project))
        (select("Agent", "agent", &agents, &params.agent))
        (select("Machine", "machine", &machines, &params.machine))
        (select("Model", "model", &[], &params.model))
        label { span { "From" } input type="date" name="since" value=[params.since]; }
        label { span { "To" } input type="date" name="until" value=[params.until]; }
        button.without-script { "Apply" }
    })
}

/// A choice of one value is no choice, and is left out unless it is in force.
fn select(label: &str, name: &str, values: &[String], chosen: &Option<String>) -> Markup {
    let unlisted = chosen.iter().filter(|chosen| !values.contains(chosen));
    html! {
        @if values.len() > 1 || chosen.is_some() {
            label {
                span { (label) }
                select name=(name) {
                    option value="" { "All" }
                    @for value in unlisted.chain(values) { option value=(value) selected[chosen.as_ref() == Some(value)] { (value) } }
                }
            }
        }
    }
}

/// A page's heading, beside the form that narrows it.
pub(super) fn heading(request: &Request, title: &str, route: &str, params: &ListParams) -> Result<Markup> {
    let kept = ListParams { stack: params.stack, measure: params.measure, ..ListParams::default() };
    let kept: Vec<(String, String)> = serde_urlencoded::from_str(&serde_urlencoded::to_string(kept)?)?;
    Ok(html! {
        header.heading {
            h1 { (title) }
            form.filters action=(request.links.to(route)) data-instant {
                (fields(request, params)?)
                @for (name, value) in kept { input type="hidden" name=(name) value=(value); }
                input type="hidden" name="period" value="all";
            }
        }
    })
}

/// Gives a page that names no period the last 30 days, unless no tokens were used in them.
pub(super) fn with_period(request: &Request, params: &ListParams) -> Result<ListParams> {
    if params.since.is_some() || params.until.is_some() || params.period.is_some() {
        return Ok(params.clone());
    }
    let recent = ListParams { since: Some(start_of_last(USUAL_DAYS)), ..params.clone() };
    let usage = UsageRequest { filter: recent.filter()?, by: Vec::new(), zone: TimeZone::system() };
    let is_empty = request.view.usage(&usage, None)?.total.responses == 0;
    Ok(if is_empty { ListParams { period: Some(AllTime::All), ..params.clone() } } else { recent })
}

pub(super) fn periods(request: &Request, route: &str, params: &ListParams) -> Markup {
    let periods = PERIODS.into_iter().map(|(label, days)| (label, Some(start_of_last(days)))).chain([("All", None)]);
    html! {
        nav.choices aria-label="Period" {
            @for (label, since) in periods {
                @let chosen = ListParams { since, until: None, period: since.is_none().then_some(AllTime::All), ..params.clone() };
                (choice(label, request.links.list(route, &chosen), params.since == since && params.until.is_none()))
            }
        }
    }
}

fn start_of_last(days: i32) -> Date {
    today().saturating_sub((days - 1).days())
}
