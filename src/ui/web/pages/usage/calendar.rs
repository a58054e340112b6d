//! A year of days, each shaded by its use.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use jiff::ToSpan;
use jiff::civil::Date;
use maud::{Markup, html};

use super::{Usage, day_of, size};
use crate::app::UsageRow;
use crate::model::counted;
use crate::ui::web::parts;

const WEEKS: i32 = 53;
const CELL: usize = 18;
const SHADES: f64 = 4.0;

/// Whole weeks, from a Monday.
pub(super) fn year_to(last: Date) -> RangeInclusive<Date> {
    let days = (WEEKS - 1) * 7 + i32::from(last.weekday().to_monday_zero_offset());
    last.saturating_sub(days.days())..=last
}

pub(super) fn calendar(usage: &Usage, year: RangeInclusive<Date>, rows: &[UsageRow]) -> Markup {
    let used: HashMap<_, _> = rows.iter().filter_map(|row| Some((day_of(row)?, row.totals))).collect();
    let greatest = used.values().map(|totals| size(usage.measure, totals)).fold(f64::MIN_POSITIVE, f64::max);
    html! {
        section.panel {
            header { h2 { "Activity" } span.muted { (counted(used.len(), "active day")) " in a year" } }
            svg.calendar viewBox={ "0 0 " (WEEKS as usize * CELL) " " (8 * CELL) } aria-hidden="true" {
                @for (index, day) in year.start().series(1.day()).take_while(|day| day <= year.end()).enumerate() {
                    @let (x, y) = (index / 7 * CELL, (index % 7 + 1) * CELL);
                    @if day.day() == 1 && index / 7 + 2 < WEEKS as usize { text x=(x) y="11" { (day.strftime("%b")) } }
                    @if let Some(totals) = used.get(&day) {
                        // The root keeps ordinary days apart when one day stands out.
                        @let shade = ((size(usage.measure, totals) / greatest).sqrt() * SHADES).ceil().max(1.0);
                        a href=(usage.link(None, Some((day, day)))) tabindex="-1" {
                            title { (parts::day(day)) ": " (usage.text(totals)) }
                            rect class={ "shade" (shade) } x=(x) y=(y) width="15" height="15" rx="3" {}
                        }
                    } @else { rect x=(x) y=(y) width="15" height="15" rx="3" {} }
                }
            }
        }
    }
}
