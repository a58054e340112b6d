//! The filters that all lists share, and the ways to write a time in them.

use std::str::FromStr;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};

use super::BadUsage;
use crate::settings::AgentName;
use crate::store::Filter;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct FilterArgs {
    /// Only this agent; may be repeated
    #[arg(long, value_name = "AGENT", value_delimiter = ',')]
    pub agent: Vec<AgentName>,
    /// Only this project: its name, or a folder such as `.`
    #[arg(long, value_name = "NAME")]
    pub project: Option<String>,
    /// From this time on: 12h, 3d, 2w, today, yesterday, 2026-01-05 or 2026-01-05T14:30
    #[arg(long, value_name = "WHEN")]
    pub since: Option<When>,
    /// Up to this time; a day counts whole
    #[arg(long, value_name = "WHEN")]
    pub until: Option<When>,
    /// At most this many
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

impl FilterArgs {
    pub fn is_empty(&self) -> bool {
        self.agent.is_empty()
            && self.project.is_none()
            && self.since.is_none()
            && self.until.is_none()
    }

    /// With days in the local zone.
    pub fn resolve(&self) -> anyhow::Result<Filter> {
        // Finding the zone reads files, and most runs name no time.
        self.resolve_in(if self.since.is_some() || self.until.is_some() {
            TimeZone::system()
        } else {
            TimeZone::UTC
        })
    }

    pub fn resolve_in(&self, zone: TimeZone) -> anyhow::Result<Filter> {
        let now = Timestamp::now().to_zoned_datetime(zone);
        let resolve = |when: Option<When>, days_on| {
            when.map(|when| when.resolve(&now, days_on))
                .transpose()
                .map_err(|error| BadUsage(format!("that time is out of range: {error}")))
        };
        let project = match self.project.as_deref() {
            Some(folder) if matches!(folder.split('/').next(), Some("." | "..")) => {
                let folder = std::fs::canonicalize(folder)
                    .map_err(|error| BadUsage(format!("--project {folder}: {error}")))?;
                Some(folder.to_string_lossy().into_owned())
            }
            name => name.map(str::to_owned),
        };
        let agents = self.agent.iter().map(|agent| agent.0.to_owned()).collect();
        Ok(Filter {
            agents,
            project,
            since: resolve(self.since, 0)?,
            until: resolve(self.until, 1)?,
            limit: self.limit,
        })
    }
}

#[derive(Clone, Copy)]
pub(super) enum When {
    Ago(Span),
    DaysAgo(i8),
    Day(Date),
    Local(DateTime),
    Instant(Timestamp),
}

impl When {
    /// A day stands for its start, `days_on` days later.
    fn resolve(self, now: &ZonedDateTime, days_on: i8) -> Result<Timestamp, jiff::Error> {
        let zone = now.time_zone().clone();
        let zoned = match self {
            Self::Ago(span) => now.checked_sub(span),
            Self::DaysAgo(days) => {
                now.date().checked_add((days_on - days).days())?.to_zoned_datetime(zone)
            }
            Self::Day(date) => date.checked_add(days_on.days())?.to_zoned_datetime(zone),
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
            _ if text.contains(':') => {
                text.parse().map(Self::Instant).or_else(|_| text.parse().map(Self::Local)).ok()
            }
            lower => text
                .parse()
                .map(Self::Day)
                .or_else(|_| lower.parse().map(|span: Span| Self::Ago(span.abs())))
                .ok(),
        };
        when.ok_or("expected a time such as 30m, 12h, 3d, 2w, today, yesterday, 2026-01-05 or 2026-01-05T14:30")
    }
}
