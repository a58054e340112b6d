//! Gives each of a session's responses its cost. Every figure in dollars starts here.

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::prices::Prices;
use super::rebuilds::{PromptCache, Rebuild};
use super::table::{BadPriceTable, Table};
use super::{Totals, UsageSettings};
use crate::model::Digest;
use crate::query::SessionCache;
use crate::store::{Filter, Response, Result, SessionId, SessionLabels, Store};

/// An archive with its prices. Call [`finish`](Self::finish) before trusting any cost.
pub(crate) struct Ledger<'a> {
    pub(super) store: &'a Store,
    source: Source<'a>,
    pub prices_updated_at: Option<Timestamp>,
    daily: Option<&'a DailyResponses>,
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

/// Each session's responses, with those of one local day added up.
pub(crate) type DailyResponses = SessionCache<Vec<PricedResponse>>;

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
            daily: None,
        })
    }

    /// The costs must be those of the question that the ledger is asked.
    pub fn of_server(extract: &'a Store, costs: ServerCosts) -> Self {
        Self { store: extract, source: Source::Server(costs), prices_updated_at: None, daily: None }
    }

    /// From now on responses come from the cache. They then suit only totals, and reports of whole local days.
    pub fn use_daily(&mut self, cache: &'a DailyResponses) -> Result<()> {
        self.daily = Some(cache);
        cache.refresh(self.store, self.prices_updated_at)
    }

    /// A hash that changes whenever a price may have.
    pub fn version(&self) -> Digest {
        match &self.source {
            Source::Archive(prices) => prices.version(),
            Source::Server(_) => Digest::default(),
        }
    }

    /// The responses that count for this session, in order of time. Those of its subagents are not among them.
    pub fn responses(&mut self, session: SessionId, agent: &str) -> Result<Vec<PricedResponse>> {
        let Some(cache) = self.daily else { return self.price(session, agent) };
        Ok(cache.get_or(self.store, session, || Ok(added_by_day(self.price(session, agent)?)))?.to_vec())
    }

    /// Visits the responses of each session that may pass the filter. `within` keeps to one session and its subagents.
    pub(super) fn visit(
        &mut self,
        filter: &Filter,
        within: Option<SessionId>,
        mut visit: impl FnMut(SessionLabels, &[PricedResponse]) -> Result<()>,
    ) -> Result<()> {
        if let Source::Server(costs) = &self.source {
            return costs.groups.iter().try_for_each(|(labels, responses)| visit(labels.clone(), responses));
        }
        self.store.session_labels(filter, within)?.into_iter().try_for_each(|labels| {
            let responses = self.responses(labels.row, &labels.agent)?;
            visit(labels, &responses)
        })
    }

    fn price(&mut self, session: SessionId, agent: &str) -> Result<Vec<PricedResponse>> {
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

    /// Fails if the price table proved unreadable, which makes the costs wrong. `saves_rates` caches the rates beside
    /// the archive, for the next report.
    pub fn finish(self, saves_rates: bool) -> std::result::Result<(), BadPriceTable> {
        match self.source {
            Source::Archive(prices) => prices.finish(saves_rates),
            Source::Server(_) => Ok(()),
        }
    }
}

/// A report counts rebuilds one by one, and names the models whose cost is in doubt, so those stay apart.
fn added_by_day(responses: Vec<PricedResponse>) -> Vec<PricedResponse> {
    let (zone, mut days) = (TimeZone::system(), Vec::<PricedResponse>::new());
    let (mut last_day, mut day_start) = (None, 0);
    let basis = |totals: &Totals| {
        (totals.unpriced_tokens > 0, totals.recorded_cost_usd.is_some(), totals.underpriced_responses > 0)
    };
    for priced in responses {
        let day = priced.response.at.map(|at| zone.to_datetime(at).date());
        if std::mem::replace(&mut last_day, day) != day {
            day_start = days.len();
        }
        let alike = days[day_start..].iter_mut().find(|sum| {
            sum.rebuild.or(priced.rebuild).is_none()
                && sum.response.model == priced.response.model
                && basis(&sum.totals) == basis(&priced.totals)
        });
        match alike {
            Some(sum) => sum.totals += priced.totals,
            None => days.push(priced),
        }
    }
    days.shrink_to_fit();
    days
}
