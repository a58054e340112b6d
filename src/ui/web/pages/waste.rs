//! A period's patterns of waste by what they cost, each with its findings.

use std::time::Duration;

use anyhow::Result;
use maud::{Markup, html};

use super::filters;
use crate::app::{RankedPattern, WasteCost};
use crate::model::text::dollars;
use crate::model::{counted, with_commas};
use crate::ui::web::layout::{Page, Section};
use crate::ui::web::links::Links;
use crate::ui::web::params::ListParams;
use crate::ui::web::parts::{self, amount, copyable, empty, meter};
use crate::ui::web::routes::Request;

const SESSIONS: usize = 10;

/// A page scores new sessions for this long. The script asks again until none is left.
const SCORING_TIME: Duration = Duration::from_millis(90);

pub(in crate::ui::web) fn page(request: &Request, params: &ListParams) -> Result<Page> {
    let (params, links) = (&filters::with_period(request, params)?, request.links);
    let (ranking, unscored) = request.view.waste_ranking_so_far(&params.filter()?.limit(SESSIONS), SCORING_TIME)?;
    let size = |cost: WasteCost| match ranking.wasted.cost_usd {
        Some(1e-9..) => cost.cost_usd.unwrap_or(0.0),
        _ => cost.tokens.unwrap_or(0) as f64,
    };
    let largest = ranking.patterns.iter().map(|it| size(it.cost)).fold(f64::MIN_POSITIVE, f64::max);
    let body = html! {
        main #main.column.wide {
            (filters::heading(request, "Waste", "waste", params)?)
            #report data-live {
                .toolbar {
                    (filters::periods(request, "waste", params))
                    @if unscored > 0 {
                        p role="status" { a href=(links.list("waste", params)) { "Still scoring " (counted(unscored, "session")) "…" } }
                    }
                }
                @if !ranking.patterns.is_empty() {
                    dl.figures.panel {
                        div { dt { "Wasted" } dd { (amount(ranking.wasted).unwrap_or("unknown".to_owned())) } }
                        @if let (Some(part), Some(whole @ 1e-9..)) = (ranking.wasted.cost_usd, ranking.spent.cost_usd) {
                            div { dt { "Share of " (dollars(whole)) } dd { (format!("{:.0}%", 100.0 * part / whole)) } }
                        }
                        div { dt { "Findings" } dd { (with_commas(ranking.patterns.iter().map(|it| it.finding_count).sum::<usize>())) } }
                        div { dt { "Sessions scored" } dd { (with_commas(ranking.session_count)) } }
                    }
                    section.panel {
                        h2 { "Patterns" }
                        @for found in &ranking.patterns { (pattern(found, size(found.cost) / largest, links)) }
                    }
                    section.panel {
                        h2 { "Sessions that wasted most" }
                        ol.rows {
                            @for session in &ranking.sessions {
                                li {
                                    a href={ (links.session(&session.session_id)) "#findings" } { (session.title.as_deref().unwrap_or("Untitled")) }
                                    span.muted { "mostly " (parts::pattern_name(&session.costliest_pattern).to_lowercase()) }
                                    span.number { (amount(session.cost).unwrap_or_default()) }
                                }
                            }
                        }
                    }
                    p.notes { "Waste is found by fixed rules, so judge each finding in its place. A pattern's advice can go into AGENTS.md or CLAUDE.md." }
                } @else if unscored == 0 {
                    (empty("No waste was found", html! { p { "The rules found nothing in " (counted(ranking.session_count, "session")) ". Try a longer period." } }))
                }
            }
        }
    };
    Ok(Page { continues: (unscored > 0).then_some(""), ..Page::new("Waste", Section::Waste, body) })
}

fn pattern(pattern: &RankedPattern, share: f64, links: &Links) -> Markup {
    html! {
        details.pattern id={ "pattern-" (pattern.name) } {
            summary data-stop {
                b { (parts::pattern_name(&pattern.name)) }
                span.muted { (counted(pattern.finding_count, "finding")) " in " (counted(pattern.session_count, "session")) }
                (meter(share, "warn"))
                span.number { (amount(pattern.cost).unwrap_or_default()) }
                span.advice { (pattern.instruction) }
            }
            p { (copyable(&pattern.instruction)) }
            ol.rows {
                @for found in &pattern.findings {
                    @let address = found.finding.steps.first().map(|&step| links.step(&found.session_id, step, []));
                    li {
                        span {
                            a href=(address.unwrap_or_else(|| links.session(&found.session_id))) { (parts::sentence(&found.finding.evidence)) }
                            br; span.muted { (found.title.as_deref().unwrap_or("Untitled")) }
                        }
                        span.number { (amount(found.finding.cost).unwrap_or_default()) }
                    }
                }
            }
            @if pattern.finding_count > pattern.findings.len() { p.cut { "These are the " (pattern.findings.len()) " most costly." } }
        }
    }
}
