//! The filters that all lists share.

use jiff::tz::TimeZone;

use super::BadUsage;
use crate::app::settings::AgentName;
use crate::query::{When, bounds};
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
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    pub since: Option<When>,
    /// Up to this time; a day counts whole
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    pub until: Option<When>,
    /// At most this many
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

impl FilterArgs {
    pub fn is_empty(&self) -> bool {
        self.agent.is_empty() && self.project.is_none() && self.since.is_none() && self.until.is_none()
    }

    /// With days in the local zone.
    pub fn resolve(&self) -> anyhow::Result<Filter> {
        // Finding the zone reads files, and most runs name no time.
        self.resolve_in(if self.since.is_some() || self.until.is_some() { TimeZone::system() } else { TimeZone::UTC })
    }

    pub fn resolve_in(&self, zone: TimeZone) -> anyhow::Result<Filter> {
        let (since, until) = bounds(self.since, self.until, zone).map_err(BadUsage::from)?;
        let project = self.project.as_deref().map(project).transpose()?;
        let agents = self.agent.iter().map(|agent| agent.0.to_owned()).collect();
        Ok(Filter { agents, project, since, until, limit: self.limit })
    }
}

/// A name as it is, and a folder as an agent would have recorded it.
fn project(typed: &str) -> Result<String, BadUsage> {
    let (first, rest) = typed.split_once('/').unwrap_or((typed, ""));
    let folder = match first {
        "~" => std::env::home_dir().map(|home| home.join(rest)),
        "." | ".." => {
            Some(std::fs::canonicalize(typed).map_err(|error| BadUsage(format!("--project {typed}: {error}")))?)
        }
        _ if first.is_empty() || first == typed => None,
        _ => std::fs::canonicalize(typed).ok(),
    };
    Ok(folder.map_or_else(|| typed.to_owned(), |folder| folder.to_string_lossy().into_owned()))
}
