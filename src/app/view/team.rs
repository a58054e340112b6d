//! Fills a view's extract from the team's server, before the usual code reads it.

use anyhow::{Result, ensure};

use super::{Paging, SessionQuery, View};
use crate::app::InvalidInput;
use crate::model::text::clean_line;
use crate::postgres::{Selected, Team};
use crate::query::search::{Terms, indexed_roles, search};
use crate::query::sessions::trees;
use crate::query::usage::{By, Ledger, Report, Request, ServerCosts, report_with};
use crate::query::{Place, Scope};
use crate::store::{Filter, Session, SessionId};

/// How many of the latest matches are ranked at first. If too few of them are hits, four times as many are.
const FIRST_MATCHES: usize = 300;
const MAX_MATCHES: usize = 20_000;

/// A recap reads every step of its sessions.
const MAX_RECAP_SESSIONS: usize = 500;

impl View {
    pub fn is_team(&self) -> bool {
        self.team.is_some()
    }

    /// How a command that this view's reader is offered begins.
    pub fn command(&self, name: &str) -> String {
        format!("wakelog {name}{}", if self.is_team() { " --team" } else { "" })
    }

    /// Such a command with a session's short id, quoted for a shell.
    pub fn command_for(&self, name: &str, id: &str) -> Result<String> {
        Ok(format!("{} {}", self.command(name), shlex::try_quote(&clean_line(self.short_id(id)?))?))
    }

    /// Refuses a question that only an archive can answer.
    pub(super) fn require_archive(&self, what: &str) -> Result<(), InvalidInput> {
        match self.team {
            Some(_) => Err(InvalidInput(format!("the team's server cannot answer {what}; ask without --team"))),
            None => Ok(()),
        }
    }

    /// The session that an id, a unique prefix of one, or `last` names.
    pub(super) fn find(&self, id: &str) -> Result<Session> {
        match &self.team {
            Some(team) => team.find(&self.store, id),
            None => Ok(self.store.find_session(id)?),
        }
    }

    /// Fails if the server has no text of it for this role.
    pub(super) fn find_with_steps(&self, id: &str) -> Result<Session> {
        let session = self.find(id)?;
        self.team.iter().try_for_each(|team| team.require_steps(&session)).map(|()| session)
    }

    /// Loads the sessions of a list, and returns the filter that finds them in the store.
    pub(super) fn load_listed(&self, filter: Filter, only_active: bool) -> Result<Filter> {
        match &self.team {
            Some(team) => team.sessions(&self.store, &filter, only_active),
            None => Ok(filter),
        }
    }

    /// Reads the costs of a session that `find` returned, and of its subagents.
    pub(super) fn with_costs_of<T>(
        &self,
        session: SessionId,
        read: impl FnOnce(&mut Ledger) -> Result<T>,
    ) -> Result<T> {
        let Some(team) = &self.team else { return self.with_ledger(read) };
        read(&mut self.server_ledger(team.responses(&self.store.session_tree(session)?, &Filter::default())?))
    }

    pub(super) fn server_ledger(&self, costs: ServerCosts) -> Ledger<'_> {
        Ledger::of_server(&self.store, costs)
    }

    pub(super) fn team_usage(&self, team: &Team, request: &Request, session: Option<SessionId>) -> Result<Report> {
        if request.by.contains(&By::Block) {
            self.require_archive("by block, which belongs to one person's plan")?;
        }
        let costs = match session {
            Some(session) => team.responses(&self.store.session_tree(session)?, &request.filter)?,
            None if request.by.contains(&By::Turn) => {
                return Err(InvalidInput("with --team, a report by turn needs --session".to_owned()).into());
            }
            None => team.sums(request)?,
        };
        report_with(&mut self.server_ledger(costs), request, session, |shown| team.load_sessions(&self.store, shown))
    }

    pub(super) fn team_trees(&self, team: &Team, query: &SessionQuery, paging: Paging) -> Result<Selected> {
        match &query.words {
            Some(terms) => team.mentioning(&self.store, terms, &query.filter),
            None => team.trees(
                &self.store,
                &query.filter,
                query.only_active,
                query.sort.zip(Some(&query.counted())),
                paging.items_needed(),
            ),
        }
    }

    /// Loads matches until the page is sure to be full, and returns the scope in which to search the extract.
    pub(super) fn load_matches(&self, team: &Team, terms: &Terms, scope: Scope, paging: Paging) -> Result<Scope> {
        let Filter { since, until, .. } = scope.filter;
        let local = Scope { filter: Filter { since, until, ..Filter::default() }, ..scope.clone() };
        if scope.session.is_some() {
            return Ok(self.store.index_extract().map(|()| scope)?);
        }
        let refused =
            |reason: &str| InvalidInput(format!("the team's server {reason}; name one session to search all of it"));
        ensure!(!scope.places.contains(&Place::Input), refused("indexes prompts and replies, but no tool input"));
        ensure!(!terms.words().is_empty(), refused("finds only words with a letter or a digit"));
        let (needed, mut limit) = (paging.items_needed().unwrap_or(usize::MAX), FIRST_MATCHES);
        while team.search(&self.store, terms, &scope.filter, &indexed_roles(&scope), limit)?
            && search(&self.store, terms, local.clone(), 0)?.take(needed).count() < needed
        {
            if limit == MAX_MATCHES {
                tracing::warn!("only the latest few thousand messages with these words were read; narrow the search");
                break;
            }
            limit = MAX_MATCHES.min(limit * 4);
        }
        Ok(local)
    }

    /// Loads the sessions of a period, and the steps of those that a recap will show. Returns the extract's filter.
    pub(super) fn load_period(&self, team: &Team, period: &Filter) -> Result<Filter> {
        team.require_text()?;
        let selected = team.trees(&self.store, period, false, None, None)?;
        let mut wanted = trees(&self.store, &selected.filter, false)?;
        wanted.retain(|tree| tree.is_wanted);
        let shown = wanted.len().min(period.limit.unwrap_or(usize::MAX));
        ensure!(
            shown <= MAX_RECAP_SESSIONS,
            InvalidInput(format!(
                "a recap of the team covers at most {MAX_RECAP_SESSIONS} sessions, and this one has {shown}; \
                 narrow it with --person, --project, --since or --limit"
            ))
        );
        // A session in which nothing was done is passed over, and a later one takes its place.
        let members = wanted.iter().take(2 * shown + 10).flat_map(|tree| &tree.members);
        team.load_steps(&self.store, &Vec::from_iter(members.map(|member| member.row)))?;
        Ok(Filter { since: period.since, until: period.until, limit: period.limit, ..selected.filter })
    }
}
