//! A small chart of a session's cost and context, whose bars lead to their turns.

use maud::{Markup, html};

use super::Document;
use crate::app::{Totals, Turn, TurnCost};
use crate::model::text::{dollars, short_count};
use crate::ui::web::params::SessionParams;

/// With more turns than this, a bar stands for several.
const MAX_BARS: usize = 100;

/// With few turns, the bars keep to the left instead of growing wide.
const MIN_SLOTS: usize = 24;

const HEIGHT: f64 = 100.0;

struct Bar {
    first: u64,
    last: u64,
    totals: Totals,
    context: Option<u64>,
}

pub(super) fn chart(document: &Document, turns: &[TurnCost], outline: &[Turn]) -> Markup {
    let bars = turns.chunks(turns.len().div_ceil(MAX_BARS).max(1)).filter_map(|turns| {
        Some(Bar {
            first: turns.iter().find_map(|turn| turn.turn)?,
            last: turns.last()?.turn?,
            totals: turns.iter().map(|turn| turn.totals).sum(),
            context: turns.iter().filter_map(|turn| turn.context_tokens).max(),
        })
    });
    let bars = Vec::from_iter(bars);
    if bars.len() < 2 {
        return html! {};
    }
    let is_priced = bars.iter().any(|bar| bar.totals.cost_usd > Some(0.0));
    let size = |bar: &Bar| if is_priced { bar.totals.cost_usd.unwrap_or(0.0) } else { bar.totals.total_tokens as f64 };
    let largest = bars.iter().map(size).fold(f64::MIN_POSITIVE, f64::max);
    let fullest = bars.iter().filter_map(|bar| bar.context).max().unwrap_or(0).max(1);
    let top = |share: f64| HEIGHT - share * (HEIGHT - 4.0);
    let points = bars
        .iter()
        .enumerate()
        .filter_map(|(x, bar)| Some(format!("{x}.5,{:.1} ", top(bar.context? as f64 / fullest as f64))));
    let link = |turn: u64| match outline.binary_search_by_key(&Some(turn), |it| it.number) {
        Ok(index) => Some(document.link_to(outline[index].position)),
        Err(_) => {
            document.address(&document.session, "", SessionParams { turn: Some(turn), ..SessionParams::default() })
        }
    };
    html! {
        figure.turn-chart {
            // The outline has the same links for a keyboard and a screen reader.
            svg viewBox={ "0 0 " (bars.len().max(MIN_SLOTS)) " " (HEIGHT) } preserveAspectRatio="none" aria-hidden="true" {
                @for (x, bar) in bars.iter().enumerate() {
                    @let y = top(size(bar) / largest).min(HEIGHT - 2.0);
                    a href=[link(bar.first)] tabindex="-1" {
                        title {
                            @if bar.first == bar.last { "Turn " (bar.first) } @else { "Turns " (bar.first) "–" (bar.last) }
                            ": " (bar.totals.cost_text())
                            @if let Some(context) = bar.context { ", " (short_count(context)) " tokens of context" }
                        }
                        rect.slot x=(x) width="1" height=(HEIGHT) {}
                        rect.bar x={ (x) ".12" } y=(format!("{y:.1}")) width=".76" height=(format!("{:.1}", HEIGHT - y)) {}
                    }
                }
                polyline points=(points.collect::<String>()) {}
            }
            figcaption {
                span.bar-key { @if is_priced { "Cost by turn, up to " (dollars(largest)) } @else { "Tokens by turn" } }
                span.line-key { "Context, up to " (short_count(fullest)) " tokens" }
            }
        }
    }
}
