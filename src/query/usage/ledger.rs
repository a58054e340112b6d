//! Gives each of a session's responses its cost. Every figure in dollars starts here.

use std::path::Path;

use jiff::Timestamp;

use super::prices::Prices;
use super::rebuilds::{PromptCache, Rebuild};
use super::table::{BadPriceTable, Table};
use super::{Totals, UsageSettings};
use crate::store::{Response, Result, SessionId, Store};

/// An archive with its prices. Call [`finish`](Self::finish) before trusting any cost.
pub(crate) struct Ledger<'a> {
    pub(super) store: &'a Store,
    prices: Prices<'a>,
    pub(super) prices_updated_at: Option<Timestamp>,
}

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
        Ok(Self { store, prices: Prices::new(settings, table, store.path(), Timestamp::now()), prices_updated_at })
    }

    /// The responses that count for this session, in order of time. Those of its subagents are not among them.
    pub fn responses(&mut self, session: SessionId, agent: &str) -> Result<Vec<PricedResponse>> {
        let (responses, compactions) = (self.store.responses(session)?, self.store.compaction_times(session)?);
        let mut cache = PromptCache::new(&compactions);
        let findings: Vec<_> = (responses.iter())
            .map(|response| {
                let cost = if response.inherited { None } else { self.prices.cost(response, agent) };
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

    /// Fails if the price table proved unreadable, which makes the costs wrong. `saves_rates` caches the rates beside
    /// the archive, for the next report.
    pub fn finish(self, saves_rates: bool) -> std::result::Result<(), BadPriceTable> {
        self.prices.finish(saves_rates)
    }
}
