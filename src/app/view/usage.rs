//! Tokens and cost, of a period or of one session.

use anyhow::{Result, ensure};

use super::View;
use crate::app::{AgentName, InvalidInput};
use crate::query::usage::limits::{self, AgentLimit};
use crate::query::usage::{By, Explanation, Ledger, Report, Request, SessionCost, explain, report, session_cost};

impl View {
    /// Adds up tokens and cost. `session` keeps to that session and its subagents.
    pub fn usage(&self, request: &Request, session: Option<&str>) -> Result<Report> {
        for (index, by) in request.by.iter().enumerate() {
            ensure!(!request.by[..index].contains(by), InvalidInput(format!("`by` names {by} twice")));
        }
        let session = session.map(|id| self.find(id)).transpose()?.map(|session| session.row);
        if let Some(team) = &self.team {
            return Ok(self.masked(self.team_usage(team, request, session)?));
        }
        ensure!(!request.by.contains(&By::Person), InvalidInput("a report by person needs --team".to_owned()));
        let read = |ledger: &mut Ledger| Ok(report(ledger, request, session)?);
        Ok(self.masked(if request.by.contains(&By::Turn) { self.with_ledger(read) } else { self.with_sums(read) }?))
    }

    /// A session's tokens, cost and models, in total and by turn.
    pub fn session_cost(&self, id: &str) -> Result<SessionCost> {
        let session = self.find(id)?;
        Ok(self.masked(self.with_costs_of(session.row, |ledger| Ok(session_cost(ledger, session.row)?))?))
    }

    /// Says where a session's cost came from. `limit` keeps the latest turns.
    pub fn explain_cost(&self, id: &str, limit: Option<usize>) -> Result<Explanation> {
        let session = self.find(id)?;
        Ok(self.masked(self.with_costs_of(session.row, |ledger| Ok(explain(ledger, session, limit)?))?))
    }

    /// The plan limits that these agents last reported, or that all did if none is named.
    pub fn limits(&self, agents: &[AgentName]) -> Result<Vec<AgentLimit>> {
        self.require_archive("for plan limits")?;
        let mut all = limits::of_claude(self.store.path());
        all.extend(limits::in_transcripts(&self.store)?);
        all.retain(|limit| agents.is_empty() || agents.iter().any(|agent| agent.0 == limit.agent));
        for name in all.iter_mut().filter_map(|it| it.limit.name.as_mut()) {
            *name = self.secrets.name(name).into_owned();
        }
        Ok(all)
    }

    /// Reads costs from one state of the archive.
    pub(super) fn with_ledger<T>(&self, read: impl FnOnce(&mut Ledger) -> Result<T>) -> Result<T> {
        self.read_from(self.ledger()?, read)
    }

    /// The same, but much faster, for totals that need no single response.
    pub(in crate::app) fn with_sums<T>(&self, read: impl FnOnce(&mut Ledger) -> Result<T>) -> Result<T> {
        let mut ledger = self.ledger()?;
        ledger.use_sums(&self.caches.usage)?;
        self.read_from(ledger, read)
    }

    pub(super) fn ledger(&self) -> Result<Ledger<'_>> {
        Ledger::open(&self.store, self.config.usage_settings(), &self.config.downloaded_prices)
    }

    fn read_from<T>(&self, mut ledger: Ledger, read: impl FnOnce(&mut Ledger) -> Result<T>) -> Result<T> {
        let answer = self.store.snapshot(|| read(&mut ledger))?;
        self.close_ledger(ledger)?;
        Ok(answer)
    }

    pub(super) fn close_ledger(&self, ledger: Ledger) -> Result<()> {
        // A named archive may be a backup, beside which a read must leave nothing.
        Ok(ledger.finish(self.config.options.database.is_none())?)
    }
}
