//! Cost over time and by project, model, agent or person, with limits, cache rebuilds and the most costly sessions.

mod calendar;
mod chart;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::filters;
use crate::app::{AgentLimit, By, SortKey, Totals, UsageReport, UsageRequest, UsageRow};
use crate::model::text::{ago, dollars, duration, short_count};
use crate::model::{counted, with_commas};
use crate::ui::usage_notes::{LIMIT_SOURCES, caveats, limit_name, rebuild_cause};
use crate::ui::web::layout::{Page, Section, Updates};
use crate::ui::web::links::Links;
use crate::ui::web::params::{ListParams, Measure, Stack};
use crate::ui::web::parts::{self, choice, empty, meter};
use crate::ui::web::routes::Request;

/// How many series have a colour of their own, and how many are listed.
const COLOURS: usize = 6;
const SERIES: usize = 12;
const SESSIONS: usize = 10;

/// A limit that is used this far is shown as near.
const NEAR_LIMIT_PERCENT: f64 = 80.0;

/// The parameter that asks for the whole page. It always follows that of the period.
const WHOLE: &str = "whole=true";

/// The page's choices, and the links from its figures to their sessions.
struct Usage<'a> {
    links: &'a Links,
    params: &'a ListParams,
    stack: Stack,
    measure: Measure,
    /// The values of the stacked key, the greatest first.
    series: Vec<(Option<&'a str>, Totals)>,
}

pub(in crate::ui::web) fn page(request: &Request, params: &ListParams) -> Result<Page> {
    let (params, Request { view, links, .. }) = (&filters::with_period(request, params)?, request);
    let stack = params.stack.unwrap_or_default();
    let report = |params: &ListParams, by: Vec<By>, limit| {
        let filter = crate::app::Filter { limit, ..params.filter()? };
        view.usage(&UsageRequest { filter, by, zone: TimeZone::system() }, None)
    };
    let key = match stack {
        Stack::Project => By::Project,
        Stack::Model => By::Model,
        Stack::Agent => By::Agent,
        Stack::Person => By::Person,
    };
    let stacks =
        [Stack::Project, Stack::Model, Stack::Agent].into_iter().chain(view.is_team().then_some(Stack::Person));
    let stacked = report(params, vec![key, By::Day], None)?;
    // The sessions and the year take a server most of the time, so the script asks for them afterwards.
    let is_whole = !view.is_team() || params.whole;
    let sessions = is_whole.then(|| report(params, vec![By::Session], Some(SESSIONS))).transpose()?;
    let year = calendar::year_to(params.until.unwrap_or_else(parts::today));
    let of_year = ListParams { since: Some(*year.start()), until: Some(*year.end()), ..params.clone() };
    let days = is_whole.then(|| report(&of_year, vec![By::Day], None)).transpose()?;

    let total = stacked.total;
    let measure = params.measure.unwrap_or(if total.cost_usd > Some(0.0) { Measure::Cost } else { Measure::Tokens });
    let series = stacked.rows.chunk_by(|one, next| one.keys[0].value == next.keys[0].value);
    let series =
        series.map(|rows| (rows[0].keys[0].value.as_deref(), rows.iter().map(|row| row.totals).sum())).collect();
    let mut usage = Usage { links, params, stack, measure, series };
    usage.series.sort_by(|one, other| size(measure, &other.1).total_cmp(&size(measure, &one.1)));
    let with = |changed: ListParams| links.list("usage", &changed);
    let body = html! {
        main #main.column.wide {
            (filters::heading(request, "Usage", "usage", params)?)
            #report data-live {
                .toolbar { (filters::periods(request, "usage", params)) }
                @if total.responses == 0 {
                    (empty("No tokens were used in this period", html! { p { "Try a longer period, or fewer filters." } }))
                } @else {
                    (figures(&total, sessions.as_ref().map(|it| it.rows.len() + it.omitted_rows)))
                    section.panel {
                        header {
                            h2 { (measure) " over time" }
                            nav.choices aria-label="Measure" {
                                @for it in [Measure::Cost, Measure::Tokens] { (choice(it.to_string(), with(ListParams { measure: Some(it), ..params.clone() }), it == measure)) }
                            }
                            nav.choices aria-label="Stack by" {
                                @for it in stacks { (choice(it.to_string(), with(ListParams { stack: Some(it), ..params.clone() }), it == stack)) }
                            }
                        }
                        (chart::chart(&usage, &stacked.rows))
                        (usage.series_list())
                    }
                }
                @if let Some(days) = &days { (calendar::calendar(&usage, year, &days.rows)) }
                @else { p role="status" { a href={ (with(params.clone())) "&" (WHOLE) } { "Still adding up the sessions and the year…" } } }
                .halves { @if !view.is_team() { (limits(&view.limits(&[])?)) } (rebuilds(&stacked, links, params)) }
                @if let Some(sessions) = sessions.filter(|_| total.responses > 0) { (usage.sessions(&sessions)) }
                @for note in caveats(&stacked, request.app.config()) { p.notes { (parts::with_code(&note)) } }
            }
        }
    };
    Ok(Page {
        updates: Updates::Throttled,
        continues: (!is_whole).then_some(WHOLE),
        ..Page::new("Usage", Section::Usage, body)
    })
}

fn size(measure: Measure, totals: &Totals) -> f64 {
    match measure {
        Measure::Cost => totals.cost_usd.unwrap_or(0.0),
        Measure::Tokens => totals.total_tokens as f64,
    }
}

/// A row's last key, which is its day.
fn day_of(row: &UsageRow) -> Option<Date> {
    row.keys.last()?.value.as_ref()?.parse().ok()
}

impl Usage<'_> {
    fn text(&self, totals: &Totals) -> String {
        match self.measure {
            Measure::Cost => totals.cost_text(),
            Measure::Tokens => short_count(totals.total_tokens) + " tokens",
        }
    }

    /// The list of the sessions behind a figure, the greatest first.
    fn link(&self, series: Option<&str>, days: Option<(Date, Date)>) -> String {
        let mut params = self.params.filters();
        params.sort = Some(if self.measure == Measure::Cost { SortKey::Cost } else { SortKey::Tokens });
        if let Some((since, until)) = days {
            (params.since, params.until) = (Some(since), Some(until));
        }
        let field = match self.stack {
            Stack::Project => &mut params.project,
            Stack::Model => &mut params.model,
            Stack::Agent => &mut params.agent,
            Stack::Person => &mut params.person,
        };
        *field = series.map(str::to_owned).or(field.take());
        self.links.list("", &params)
    }

    fn series_list(&self) -> Markup {
        let whole =
            self.series.iter().map(|(_, totals)| size(self.measure, totals)).sum::<f64>().max(f64::MIN_POSITIVE);
        html! {
            ol.rows.series {
                @for (index, (name, totals)) in self.series.iter().enumerate().take(SERIES) {
                    @let (share, colour) = (size(self.measure, totals) / whole, format!("series{}", index.min(COLOURS)));
                    li {
                        a.key.(colour) href=[name.map(|name| self.link(Some(name), None))] data-stop { (name.unwrap_or("Unknown")) }
                        (meter(share, &colour))
                        span.muted.number { (format!("{:.0}%", share * 100.0)) }
                        span.number { (self.text(totals)) }
                    }
                }
            }
            @if self.series.len() > SERIES { p.cut { "and " (self.series.len() - SERIES) " more" } }
        }
    }

    fn sessions(&self, report: &UsageReport) -> Markup {
        html! {
            section.panel {
                header { h2 { "Most costly sessions" } a href=(self.link(None, None)) { "All sessions of the period" } }
                ol.rows {
                    @for (session, totals) in report.rows.iter().filter_map(|row| Some((row.session.as_ref()?, row.totals))) {
                        li {
                            a href=(self.links.session(&session.session_id)) data-stop { (session.title.as_deref().unwrap_or("Untitled")) }
                            span.muted { (session.project.as_deref().unwrap_or(&session.agent)) }
                            span.number { (self.text(&totals)) }
                        }
                    }
                }
            }
        }
    }
}

fn figures(total: &Totals, sessions: Option<usize>) -> Markup {
    let input: u64 =
        [total.input_tokens, total.cache_read_tokens, total.cache_write_tokens].into_iter().flatten().sum();
    html! {
        dl.figures.panel {
            div { dt { "Cost" } dd { (total.cost_text()) } }
            div { dt { "Sessions" } dd { (sessions.map_or("…".to_owned(), with_commas)) } }
            div { dt { "Tokens" } dd { (short_count(total.total_tokens)) } }
            @if let Some(output) = total.output_tokens { div { dt { "Output tokens" } dd { (short_count(output)) } } }
            @if let Some(read) = total.cache_read_tokens.filter(|_| input > 0) {
                div { dt { "Input from the cache" } dd { (format!("{:.0}%", (100.0 * read as f64 / input as f64).floor())) } }
            }
        }
    }
}

fn limits(limits: &[AgentLimit]) -> Markup {
    let now = Timestamp::now();
    html! {
        section.panel {
            h2 { "Plan limits" }
            @if limits.is_empty() {
                p.muted { "No agent has reported a limit. " (parts::with_code(LIMIT_SOURCES)) }
            }
            ol.rows {
                @for reported @ AgentLimit { limit, .. } in limits {
                    @let used = if limit.has_reset(now) { 0.0 } else { limit.used_percent };
                    li {
                        span {
                            (limit_name(reported)) ", " (limit.window())
                            br;
                            small.muted {
                                @if limit.has_reset(now) { "Was " (format!("{:.0}%", limit.used_percent)) " before its reset. " }
                                @else if let Some(at) = limit.resets_at { "Resets in " (duration(at.duration_since(now))) ". " }
                                "Reported " (ago(limit.at)) "."
                            }
                        }
                        (meter(used / 100.0, if used >= NEAR_LIMIT_PERCENT { "warn" } else { "series0" }))
                        span.number { @if limit.has_reset(now) { "reset" } @else { (format!("{used:.0}%")) } }
                    }
                }
            }
        }
    }
}

fn rebuilds(report: &UsageReport, links: &Links, params: &ListParams) -> Markup {
    let findings = ListParams { period: params.period, ..params.filters() };
    html! {
        section.panel {
            header {
                h2 { "Cache rebuilds" }
                @if !report.cache_rebuilds.is_empty() && !links.is_team { a href={ (links.list("waste", &findings)) "#pattern-CACHE_REBUILD" } { "Where they happened" } }
            }
            p.muted {
                @match report.total.cache_rebuild_usd.zip(report.total.cost_usd) {
                    _ if report.cache_rebuilds.is_empty() => "No cached context was paid for again.",
                    Some((usd, all @ 1e-9..)) => { "Paying again for cached context took " (dollars(usd)) ", or " (format!("{:.0}%", 100.0 * usd / all)) " of the cost." }
                    _ => { (short_count(report.total.cache_rebuild_tokens)) " tokens of cached context were paid for again." }
                }
            }
            ol.rows {
                @for sum in &report.cache_rebuilds {
                    li {
                        span { (parts::capitalized(rebuild_cause(sum.cause))) }
                        span.muted { (counted(sum.count, "time")) }
                        span.number { (sum.cost_usd.map_or_else(|| short_count(sum.tokens) + " tokens", dollars)) }
                    }
                }
            }
        }
    }
}
