//! The flags of the commands that can answer from the team's server.

use crate::app::Filter;

#[derive(clap::Args)]
pub(super) struct TeamArgs {
    /// Answer from the team's PostgreSQL server instead of this machine's archive
    #[arg(long, conflicts_with_all = ["db", "root"])]
    pub team: bool,
}

/// For a command that has filters.
#[derive(clap::Args)]
pub(super) struct PersonArgs {
    #[command(flatten)]
    pub source: TeamArgs,
    /// With --team, only this person: their name or their role
    #[arg(long, value_name = "NAME", requires = "team", help_heading = "Filters")]
    pub person: Option<String>,
}

impl PersonArgs {
    pub fn narrow(&self, filter: Filter) -> Filter {
        Filter { person: self.person.clone(), ..filter }
    }
}
