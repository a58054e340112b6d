//! Times that an agent wrote without a zone.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

/// Takes a time without a zone to be in that of this machine.
pub(crate) fn from_local_time(text: &str) -> Option<Timestamp> {
    in_zone(text, &TimeZone::system())
}

/// Takes a time without a zone to be in UTC, as SQLite writes it.
pub(crate) fn from_utc(text: &str) -> Option<Timestamp> {
    in_zone(text, &TimeZone::UTC)
}

fn in_zone(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    text.parse().ok().or_else(|| zone.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}
