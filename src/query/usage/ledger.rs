//! Gives each of a session's responses its cost. Every figure in dollars starts here.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::prices::Prices;
use super::rebuilds::{PromptCache, Rebuild};
use super::sums::{CostSums, may_straddle};
use super::table::{BadPriceTable, Table};
use super::{Totals, UsageSettings};
use crate::model::Digest;
use crate::store::{Filter, Response, Result, SessionId, SessionLabels, Store};

/// An archive with its prices. Call [`finish`](Self::finish) before trusting any cost.
pub(crate) struct Ledger<'a> {
    pub(super) store: &'a Store,
    source: Source<'a>,
    pub prices_updated_at: Option<Timestamp>,
    /// With the version of the prices.
    sums: Option<(&'a CostSums, Digest)>,
}

enum Source<'a> {
    Archive(Box<Prices<'a>>),
    Server(ServerCosts),
}

/// Responses that a server has priced, and perhaps added up, under their labels.
pub(crate) struct ServerCosts {
    groups: Vec<(SessionLabels, Vec<PricedResponse>)>,
    by_session: HashMap<SessionId, usize>,
}

impl ServerCosts {
    pub fn new(groups: Vec<(SessionLabels, Vec<PricedResponse>)>) -> Self {
        Self { by_session: groups.iter().zip(0..).map(|((labels, _), index)| (labels.row, index)).collect(), groups }
    }
}

#[derive(Clone)]
pub(crate) struct PricedResponse {
    pub response: Response,
    pub totals: Totals,
    /// The size of the conversation that was sent. `None` for a side request, such as that for a title.
    pub context_tokens: Option<u64>,
    /// The part of the cost that is for input, cached or not.
    pub context_usd: Option<f64>,
    pub rebuild: Option<Rebuild>,
}

impl<'a> Ledger<'a> {
    pub fn open(store: &'a Store, settings: UsageSettings, downloaded_prices: &Path) -> anyhow::Result<Self> {
        let table = Table::choose(settings.price_table.as_deref(), downloaded_prices)?;
        let prices_updated_at = table.downloaded_at();
        Ok(Self {
            store,
            source: Source::Archive(Prices::new(settings, table, store.path(), Timestamp::now()).into()),
            prices_updated_at,
            sums: None,
        })
    }

    /// The costs must be those of the question that the ledger is asked.
    pub fn of_server(extract: &'a Store, costs: ServerCosts) -> Self {
        Self { store: extract, source: Source::Server(costs), prices_updated_at: None, sums: None }
    }

    /// From now on [`parts`](Self::parts) are sums of responses, which do not suit a report by turn.
    pub fn use_sums(&mut self, sums: &'a CostSums) -> Result<()> {
        let prices = self.version();
        self.sums = Some((sums, prices));
        sums.refresh(self.store, prices)
    }

    /// A hash that changes whenever a price may have.
    pub fn version(&self) -> Digest {
        match &self.source {
            Source::Archive(prices) => prices.version(),
            Source::Server(_) => Digest::default(),
        }
    }

    /// The parts of a session's own cost: responses, or sums of them that each lie on one side of every bound.
    pub fn parts(
        &mut self,
        session: SessionId,
        agent: &str,
        bounds: &[Option<Timestamp>],
    ) -> Result<Arc<Vec<PricedResponse>>> {
        let sums =
            self.sums.map(|(sums, prices)| sums.get_or(self.store, prices, session, || self.responses(session, agent)));
        match sums.transpose()? {
            Some(sums) if !bounds.iter().flatten().any(|&bound| may_straddle(&sums, bound)) => Ok(sums),
            _ => self.responses(session, agent).map(Arc::new),
        }
    }

    /// Visits the parts of each session that may pass the filter. `within` keeps to one session and its subagents.
    pub(super) fn visit(
        &mut self,
        filter: &Filter,
        horizon: Option<Timestamp>,
        within: Option<SessionId>,
        mut visit: impl FnMut(SessionLabels, &[PricedResponse]) -> Result<()>,
    ) -> Result<()> {
        if let Source::Server(costs) = &self.source {
            return costs.groups.iter().try_for_each(|(labels, responses)| visit(labels.clone(), responses));
        }
        self.store.session_labels(filter, within)?.into_iter().try_for_each(|labels| {
            let parts = self.parts(labels.row, &labels.agent, &[filter.since, filter.until, horizon])?;
            visit(labels, &parts)
        })
    }

    /// The responses that count for this session, in order of time. Those of its subagents are not among them.
    pub fn responses(&mut self, session: SessionId, agent: &str) -> Result<Vec<PricedResponse>> {
        let prices = match &mut self.source {
            Source::Archive(prices) => prices,
            Source::Server(ServerCosts { groups, by_session }) => {
                return Ok(by_session.get(&session).map(|&index| groups[index].1.clone()).unwrap_or_default());
            }
        };
        let (responses, compactions) = (self.store.responses(session)?, self.store.compaction_times(session)?);
        let mut cache = PromptCache::new(&compactions);
        let findings: Vec<_> = (responses.iter())
            .map(|response| {
                let cost = if response.inherited { None } else { prices.cost(response, agent) };
                (cost, cache.is_side_request(response), cache.add(response, cost))
            })
            .collect();
        let own = responses.into_iter().zip(findings).filter(|(response, _)| !response.inherited);
        let priced = own.map(|(response, (cost, is_side_request, rebuild))| PricedResponse {
            totals: Totals::of(&response, cost, rebuild),
            context_tokens: (!is_side_request).then(|| response.tokens.context()),
            context_usd: cost.and_then(|cost| cost.by_class).map(|by_class| by_class[..4].iter().sum()),
            rebuild,
            response,
        });
        Ok(priced.collect())
    }

    /// Fails if the price table proved unreadable, which makes the costs wrong. `saves` caches the rates and the sums
    /// beside the archive, for the next report.
    pub fn finish(self, saves: bool) -> std::result::Result<(), BadPriceTable> {
        let Source::Archive(prices) = self.source else { return Ok(()) };
        prices.finish(saves).inspect_err(|_| self.sums.iter().for_each(|(sums, _)| sums.clear()))?;
        if let Some(Err(error)) = self.sums.filter(|_| saves).map(|(sums, _)| sums.save(self.store)) {
            tracing::debug!("the costs are not saved: {error}");
        }
        Ok(())
    }
}
