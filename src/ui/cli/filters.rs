//! The filters that all lists share.

use jiff::tz::TimeZone;

use super::terminal::{clean_line, eprint_line};
use crate::app::{self, AgentName, Filter, InvalidInput, View, When};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct FilterArgs {
    /// Only this agent; may be repeated
    #[arg(long, value_name = "AGENT", value_delimiter = ',')]
    pub agent: Vec<AgentName>,
    /// Only this project: its name, or a folder such as `.`
    #[arg(long, value_name = "NAME")]
    pub project: Option<String>,
    /// From this time on: 12h, 3d, 2w, today, yesterday, monday, week, month, 2026-01-05 or 2026-01-05T14:30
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

    /// Builds the filter, with days in the local time zone.
    pub fn resolve(&self) -> anyhow::Result<Filter> {
        // Finding the zone reads files, and most runs name no time.
        self.resolve_in(if self.since.is_some() || self.until.is_some() { TimeZone::system() } else { TimeZone::UTC })
    }

    pub fn resolve_in(&self, zone: TimeZone) -> anyhow::Result<Filter> {
        let project = self.project.as_deref().map(project).transpose()?;
        Ok(Filter { limit: self.limit, ..app::filter(&self.agent, project, (self.since, self.until), zone)? })
    }
}

/// Says so if the filter names a project that has no session, and suggests others. Returns whether it did.
pub(super) fn explain_unknown_project(view: &View, filter: &Filter) -> anyhow::Result<bool> {
    let Some((typed, similar)) = filter.project.as_ref().zip(view.projects_meant(filter)?) else { return Ok(false) };
    let advice = match similar.as_slice() {
        [] => format!("`{} --by project` lists the projects.", view.command("usage")),
        names => format!("Did you mean `{}`?", names.join("` or `")),
    };
    eprint_line(clean_line(&format!("No session is in the project `{typed}`. {advice}")));
    Ok(true)
}

/// Leaves a project's name alone, and makes a folder absolute, as an agent records it.
fn project(typed: &str) -> Result<String, InvalidInput> {
    let (first, rest) = typed.split_once('/').unwrap_or((typed, ""));
    let folder = match first {
        "~" => std::env::home_dir().map(|home| home.join(rest)),
        "." | ".." => {
            Some(std::fs::canonicalize(typed).map_err(|error| InvalidInput(format!("--project {typed}: {error}")))?)
        }
        _ if first.is_empty() || first == typed => None,
        _ => std::fs::canonicalize(typed).ok(),
    };
    Ok(folder.map_or_else(|| typed.to_owned(), |folder| folder.to_string_lossy().into_owned()))
}
