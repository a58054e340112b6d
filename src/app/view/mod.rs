//! Reads the archive on behalf of any interface. All text leaves here masked, if masking was asked for.

mod blame;
mod document;
mod edits;
mod files;
mod find;
mod mask;
mod outline;
mod page;
mod recap;
mod sessions;
mod team;
mod touched;
mod transcript;
mod usage;
mod waste;

use std::sync::Arc;

use anyhow::Result;
use jiff::tz::TimeZone;

pub(crate) use self::blame::{Blame, BlamedLine, FileLines, Origin};
pub(crate) use self::document::DocumentPage;
pub(crate) use self::files::FileHistory;
pub(crate) use self::find::{Search, Within};
use self::mask::Mask;
pub(crate) use self::outline::{Overview, Turns};
pub(crate) use self::page::{Page, Paging};
pub(crate) use self::sessions::{Outcome, SessionQuery};
pub(crate) use self::touched::CommitSession;
pub(crate) use self::transcript::{Results, Transcript};
pub(crate) use self::waste::Waste;
use super::{AgentName, App, Config, InvalidInput, Warning};
use crate::analysis::waste::ScoredSession;
use crate::model::secrets::Secrets;
use crate::postgres::Team;
use crate::query::usage::CostSums;
use crate::query::{SessionCache, When, bounds};
use crate::store::{CommitWaiter, Filter, Store, Wake};

/// An open archive, with methods that only read.
pub(crate) struct View {
    /// With a team, this is an extract that each method fills as it needs.
    store: Store,
    team: Option<Team>,
    config: Arc<Config>,
    caches: Arc<Caches>,
    secrets: Secrets,
    /// What went wrong in the sync before the read.
    pub warnings: Vec<Warning>,
}

/// What the views of one application remember between requests.
#[derive(Default)]
pub(super) struct Caches {
    usage: CostSums,
    outcomes: SessionCache<Outcome>,
    waste: SessionCache<Option<ScoredSession>>,
}

/// Builds the filter that all lists share. Days begin at midnight in `zone`.
pub(crate) fn filter(
    agents: &[AgentName],
    project: Option<String>,
    (since, until): (Option<When>, Option<When>),
    zone: TimeZone,
) -> Result<Filter> {
    let (since, until) = bounds(since, until, zone).map_err(InvalidInput::from)?;
    let agents = agents.iter().map(|agent| agent.0.to_owned()).collect();
    Ok(Filter { agents, project, any_case: true, since, until, ..Filter::default() })
}

impl View {
    pub(super) fn new(store: Store, team: Option<Team>, app: &App, secrets: Secrets, warnings: Vec<Warning>) -> Self {
        // A team's rows are numbered anew for each view.
        let caches = if team.is_some() { Arc::default() } else { app.caches.clone() };
        Self { store, team, config: app.config.clone(), caches, secrets, warnings }
    }

    /// A number that rises with every change of the archive.
    pub fn last_change(&self) -> Result<i64> {
        Ok(self.store.last_seq()?)
    }

    /// Returns false once `commits` says to stop.
    pub fn wait_for_commit(&self, commits: &mut CommitWaiter) -> Result<bool> {
        Ok(commits.wait(&self.store, None)? != Wake::Stop)
    }

    /// The shortest prefix of `id` that names its session alone.
    pub fn short_id<'a>(&self, id: &'a str) -> Result<&'a str> {
        self.team.iter().try_for_each(|team| team.load_neighbours(&self.store, id))?;
        Ok(self.store.short_id(id)?)
    }

    fn masked<T: Mask>(&self, mut value: T) -> T {
        if self.secrets == Secrets::Masked {
            value.mask();
        }
        value
    }
}
