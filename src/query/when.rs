//! Parses the times and time zones that filters accept.

use std::str::FromStr;

use anyhow::{Context, ensure};
use jiff::civil::{Date, DateTime, Weekday};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};

const FORMS: &str = "expected a time such as 30m, 12h, 3d, 2w, 6mo, today, yesterday, monday, week, month, 2026-01-05 or 2026-01-05T14:30";

#[derive(Clone, Copy)]
pub(crate) enum When {
    Ago(Span),
    DaysAgo(i8),
    /// The latest day of that name, which may be today.
    Weekday(Weekday),
    ThisWeek,
    ThisMonth,
    Day(Date),
    Local(DateTime),
    Instant(Timestamp),
}

/// Resolves a range to its inclusive start and exclusive end. A day, week or month at either end is included in full.
pub(crate) fn bounds(
    since: Option<When>,
    until: Option<When>,
    zone: TimeZone,
) -> anyhow::Result<(Option<Timestamp>, Option<Timestamp>)> {
    let now = Timestamp::now().to_zoned_datetime(zone);
    let resolve = |when: Option<When>, later| {
        when.map(|when| when.resolve(&now, later)).transpose().context("that time is out of range")
    };
    let is_weekday = matches!(until, Some(When::Weekday(_)));
    let (since, mut end) = (resolve(since, 0)?, resolve(until, 1)?);
    // On a Wednesday, "monday" to "friday" means the Friday to come.
    if is_weekday && end <= since {
        end = resolve(until, 8)?;
    }
    let until = end;
    ensure!(
        since.zip(until).is_none_or(|(since, until)| since <= until),
        "`since` is later than `until`, so nothing lies between them"
    );
    Ok((since, until))
}

pub(crate) fn time_zone(name: &str) -> Result<TimeZone, &'static str> {
    if name.eq_ignore_ascii_case("local") {
        return Ok(TimeZone::system());
    }
    let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or("expected a time zone such as UTC, Europe/Berlin or America/Los_Angeles")
}

impl When {
    /// A day, week or month resolves to its start, or to the start of the one that is `later` after it.
    fn resolve(self, now: &ZonedDateTime, later: i8) -> Result<Timestamp, jiff::Error> {
        let zone = now.time_zone().clone();
        let latest = |weekday| now.date().checked_sub(now.weekday().since(weekday).days());
        let zoned = match self {
            Self::Ago(span) => now.checked_sub(span),
            Self::DaysAgo(days) => now.date().checked_add((later - days).days())?.to_zoned_datetime(zone),
            Self::Weekday(weekday) => latest(weekday)?.checked_add(later.days())?.to_zoned_datetime(zone),
            Self::ThisWeek => latest(Weekday::Monday)?.checked_add(later.weeks())?.to_zoned_datetime(zone),
            Self::ThisMonth => now.date().first_of_month().checked_add(later.months())?.to_zoned_datetime(zone),
            Self::Day(date) => date.checked_add(later.days())?.to_zoned_datetime(zone),
            Self::Local(time) => time.to_zoned_datetime(zone),
            Self::Instant(at) => return Ok(at),
        };
        Ok(zoned?.timestamp())
    }
}

impl FromStr for When {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let when = match text.to_lowercase().as_str() {
            "now" => Some(Self::Ago(Span::new())),
            "today" => Some(Self::DaysAgo(0)),
            "yesterday" => Some(Self::DaysAgo(1)),
            "week" => Some(Self::ThisWeek),
            "month" => Some(Self::ThisMonth),
            name if let Some(weekday) = weekday(name) => Some(Self::Weekday(weekday)),
            _ if text.contains(':') => text.parse().map(Self::Instant).or_else(|_| text.parse().map(Self::Local)).ok(),
            // `M` is refused because it means months in some programs and minutes in others.
            _ if text.ends_with('M') => None,
            lower => {
                text.parse().map(Self::Day).or_else(|_| lower.parse().map(|span: Span| Self::Ago(span.abs()))).ok()
            }
        };
        when.ok_or(FORMS)
    }
}

/// The day with this name, or with a name that begins with these three or more letters.
fn weekday(name: &str) -> Option<Weekday> {
    let names = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    let mut days = names.into_iter().zip(Weekday::Monday.cycle_forward());
    days.find(|(whole, _)| name.len() >= 3 && whole.starts_with(name)).map(|(_, day)| day)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn named_periods_end_on_or_after_today() {
        let wednesday = jiff::civil::date(2026, 4, 1).at(15, 0, 0, 0).to_zoned_datetime(TimeZone::UTC).unwrap();
        let cases = [
            ("monday", "03-30", "03-31"),
            ("Wednesday", "04-01", "04-02"),
            ("thu", "03-26", "03-27"),
            ("week", "03-30", "04-06"),
            ("month", "04-01", "05-01"),
        ];
        for (name, start, end) in cases {
            let resolved = [0, 1].map(|later| name.parse::<When>().unwrap().resolve(&wednesday, later).unwrap());
            assert_eq!(resolved.map(|at| at.to_string()), [start, end].map(|day| format!("2026-{day}T00:00:00Z")));
        }
    }
}
