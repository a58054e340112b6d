//! Wasted effort, of one session or of a period.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::View;
use super::mask::Mask;
use crate::analysis::monitor::Limits;
use crate::analysis::waste::{Cost, PricedScore, Ranking, Score, ScoredSession};
use crate::query::TimeLimit;
use crate::store::{Filter, Session};

pub(crate) struct Waste {
    pub session: Session,
    pub score: Score,
    pub wasted: Cost,
    /// The cost of the whole session, without its subagents.
    pub spent: Cost,
    /// The thresholds to judge the score by.
    pub limits: Limits,
}

impl View {
    pub fn waste(&self, id: &str) -> Result<Waste> {
        let (session, settings) = (self.find_with_steps(id)?, &self.config.settings);
        let priced = self.with_costs_of(session.row, |ledger| {
            Ok(PricedScore::of(&self.store, ledger, &session, &settings.waste.0)?)
        })?;
        let (wasted, spent) = (priced.wasted(), priced.spent(|_| true));
        let (session, score) = (self.masked(session), self.masked(priced.score));
        Ok(Waste { session, score, wasted, spent, limits: settings.monitor.limits() })
    }

    /// The filter's limit keeps the most costly sessions.
    pub fn waste_ranking(&self, filter: &Filter) -> Result<Ranking> {
        let rules = &self.config.settings.waste.0;
        Ok(self.masked(self.with_ledger(|ledger| {
            let score = |row| ScoredSession::of(&self.store, ledger, row, rules).map(Arc::new);
            Ok(Ranking::of(&self.store, filter, score)?)
        })?))
    }

    /// Ranks whole local days, and scores sessions that it has not seen only for about `limit`. Also returns how many
    /// it left for the next call.
    pub fn waste_ranking_so_far(&self, filter: &Filter, limit: Duration) -> Result<(Ranking, usize)> {
        self.require_archive("for the waste of a period")?;
        let (store, cache, rules) = (&self.store, &self.caches.waste, &self.config.settings.waste.0);
        let mut ledger = self.ledger()?;
        let prices = ledger.version();
        cache.refresh(store, prices)?;
        let (mut time, mut left) = (TimeLimit::new(limit), 0);
        let ranking = Ranking::of(store, filter, |row| {
            if time.defers(cache, row) {
                left += 1;
                return Ok(Arc::new(None));
            }
            cache.get_or(store, prices, row, || {
                Ok(ScoredSession::of(store, &mut ledger, row, rules)?.map(ScoredSession::by_day))
            })
        })?;
        self.close_ledger(ledger)?;
        Ok((self.masked(ranking), left))
    }
}

impl Mask for Score {
    fn mask(&mut self) {
        self.patterns.iter_mut().flat_map(|pattern| &mut pattern.findings).for_each(|finding| finding.evidence.mask());
        self.unexplained.iter_mut().chain(&mut self.stuck_on).for_each(|failure| failure.error.mask());
    }
}

impl Mask for Ranking {
    fn mask(&mut self) {
        self.sessions.iter_mut().for_each(|session| session.title.mask());
        for found in self.patterns.iter_mut().flat_map(|pattern| &mut pattern.findings) {
            found.title.mask();
            found.finding.evidence.mask();
        }
    }
}
