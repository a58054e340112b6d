//! Stacked bars over time. Each part of a bar leads to its sessions.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::{Span, ToSpan};
use maud::{Markup, html};

use super::{COLOURS, Usage, day_of, size};
use crate::app::{Totals, UsageRow};
use crate::model::text::{dollars, short_count};
use crate::ui::web::params::Measure;
use crate::ui::web::parts::{self, percent};

/// A bar is a day, a week or a month: the shortest that needs no more bars than this.
const MAX_BARS: i64 = 100;

/// Even by months, a wrong clock could ask for thousands.
const MAX_MONTHS: i32 = 120;

const MIN_SLOTS: usize = 7;
const LABELS: usize = 5;

struct Bar {
    first: Date,
    last: Date,
    /// By the index of the series. The last stands for all that have no colour of their own.
    parts: BTreeMap<usize, Totals>,
}

pub(super) fn chart(usage: &Usage, rows: &[UsageRow]) -> Markup {
    let Some(bars) = bars(usage, rows) else { return html! {} };
    let height = |bar: &Bar| bar.parts.values().map(|totals| size(usage.measure, totals)).sum::<f64>();
    let (step, steps) = scale(bars.iter().map(height).fold(0.0, f64::max));
    let (top, width) = (step * f64::from(steps), 1.0 / bars.len().max(MIN_SLOTS) as f64);
    let amount = |value: f64| match usage.measure {
        Measure::Cost => dollars(value).trim_end_matches(".00").to_owned(),
        Measure::Tokens => short_count(value as u64).replace(".0", ""),
    };
    let name = |bar: &Bar| {
        if bar.first == bar.last {
            parts::day(bar.first)
        } else {
            format!("{} to {}", parts::day(bar.first), parts::day(bar.last))
        }
    };
    let has_years = bars.first().map(|bar| bar.first.year()) != bars.last().map(|bar| bar.first.year());
    html! {
        .chart {
            // The table below has the same figures and links for a keyboard and a screen reader.
            svg aria-hidden="true" {
                @for line in 0..=steps {
                    @let y = percent(1.0 - f64::from(line) / f64::from(steps));
                    line x2="100%" y1=(y) y2=(y) {}
                    text.amount x="-8" y=(y) { (amount(step * f64::from(line))) }
                }
                @for (index, bar) in bars.iter().enumerate() {
                    @let left = index as f64 * width;
                    @if index % bars.len().div_ceil(LABELS) == 0 {
                        text.date x=(percent(left + width / 2.0)) y="100%" dy="18" { (bar.first.strftime(if has_years { "%-d %b %y" } else { "%-d %b" })) }
                    }
                    @for (&series, totals) in &bar.parts {
                        @let reach = bar.parts.range(..=series).map(|(_, totals)| size(usage.measure, totals)).sum::<f64>();
                        @let label = usage.series.get(series).filter(|_| series < COLOURS).and_then(|(name, _)| *name);
                        a href=(usage.link(label, Some((bar.first, bar.last)))) tabindex="-1" {
                            title { (name(bar)) ", " (label.unwrap_or("others")) ": " (usage.text(totals)) }
                            rect class={ "series" (series) } x=(percent(left + width * 0.12)) width=(percent(width * 0.76))
                                y=(percent(1.0 - reach / top)) height=(percent(size(usage.measure, totals) / top)) {}
                        }
                    }
                }
            }
        }
        details #chart-table.as-table {
            summary { "The bars as a list" }
            ol.rows {
                @for bar in bars.iter().rev().filter(|bar| !bar.parts.is_empty()) {
                    li {
                        a href=(usage.link(None, Some((bar.first, bar.last)))) { (name(bar)) }
                        span.number { (usage.text(&bar.parts.values().copied().sum())) }
                    }
                }
            }
        }
    }
}

/// `None` if no row has a day.
fn bars(usage: &Usage, rows: &[UsageRow]) -> Option<Vec<Bar>> {
    let days = || rows.iter().filter_map(day_of);
    let is_open_ended = usage.params.since.is_some() && usage.params.until.is_none();
    let last = usage.params.until.or(days().max().max(is_open_ended.then(parts::today)))?;
    let first = usage.params.since.or(days().min())?.max(last.saturating_sub(MAX_MONTHS.months()));
    let (start, length): (Date, Span) = match last.duration_since(first).as_hours() / 24 {
        ..MAX_BARS => (first, 1.day()),
        days if days < MAX_BARS * 7 => (first.saturating_sub(first.weekday().to_monday_zero_offset().days()), 1.week()),
        _ => (first.first_of_month(), 1.month()),
    };
    let bar = |start: Date| Bar {
        first: start.max(first),
        last: start.saturating_add(length).saturating_sub(1.day()).min(last),
        parts: BTreeMap::new(),
    };
    let mut bars = Vec::from_iter(start.series(length).take_while(|start| *start <= last).map(bar));
    for row in rows {
        let series = usage.series.iter().take(COLOURS).position(|(name, _)| *name == row.keys[0].value.as_deref());
        let index = day_of(row).and_then(|day| bars.partition_point(|bar| bar.first <= day).checked_sub(1));
        if let Some(index) = index {
            *bars[index].parts.entry(series.unwrap_or(COLOURS)).or_default() += row.totals;
        }
    }
    Some(bars)
}

/// A round step, and how many of them reach the greatest value.
fn scale(greatest: f64) -> (f64, u8) {
    let greatest = greatest.max(0.04);
    let power = 10_f64.powf((greatest / 4.0).log10().floor());
    let step =
        [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(|step| step * 5.0 >= greatest).unwrap_or(10.0 * power);
    (step, (greatest / step).ceil() as u8)
}
