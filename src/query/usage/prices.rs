//! Prices responses with the user's own prices, else with the price table, else at the cost that the agent recorded.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;

use super::cache::{ModelIndex, RateCache};
use super::names::spellings;
use super::rates::{Amounts, Rates};
use super::settings::UsageSettings;
use super::table::{BadPriceTable, Model, Table};
use super::tiers::is_premium;
use crate::model::Digest;
use crate::store::Response;

pub(super) struct Prices<'a> {
    settings: UsageSettings,
    archive: &'a Path,
    /// The time used for a response that has no timestamp.
    now: Timestamp,
    table: Table,
    cache: RateCache,
    /// Searched linearly from the end: there are a few dozen at most, and the newest is the most likely.
    known: Vec<KnownModel>,
}

struct KnownModel {
    model: Model,
    source: PriceSource,
    /// The settings' multiplier for the model's tier, or 1.
    multiplier: f64,
}

enum PriceSource {
    Own(Rates),
    Table(ModelIndex),
}

/// A response's cost in US dollars.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub usd: f64,
    pub basis: Basis,
    /// `None` for a cost that the agent recorded.
    pub by_class: Option<Amounts>,
}

#[derive(Clone, Copy, PartialEq, serde::Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Basis {
    Rates,
    /// The standard rates, for a more costly tier whose own are unknown.
    LowerBound,
    Recorded,
}

impl<'a> Prices<'a> {
    pub fn new(settings: UsageSettings, table: Table, archive: &'a Path, now: Timestamp) -> Self {
        Self { settings, archive, now, cache: RateCache::load(archive, &table), table, known: Vec::new() }
    }

    pub fn version(&self) -> Digest {
        self.cache.version.unwrap_or_default().and_digest(self.table.version()).and(format!("{:?}", self.settings))
    }

    /// `None` for a response that has neither a price nor a recorded cost.
    pub fn cost(&mut self, response: &Response, agent: &str) -> Option<Cost> {
        self.cost_at_rates(response, agent).or(response.cost_usd.map(|usd| Cost {
            usd,
            basis: Basis::Recorded,
            by_class: None,
        }))
    }

    fn cost_at_rates(&mut self, response: &Response, agent: &str) -> Option<Cost> {
        let (name, tier) = (response.model.as_deref()?, response.tier.as_deref());
        let matches = |KnownModel { model, .. }: &KnownModel| {
            (&*model.name, model.tier.as_deref(), &*model.agent) == (name, tier, agent)
        };
        let index = self.known.iter().rposition(matches).unwrap_or_else(|| {
            self.add(Model { name: name.to_owned(), tier: tier.map(str::to_owned), agent: agent.to_owned() })
        });
        let KnownModel { source, multiplier, .. } = &self.known[index];
        let rates = match source {
            PriceSource::Own(rates) => rates,
            PriceSource::Table(entry) => self.cache.rates(*entry, response.at.unwrap_or(self.now), &self.table)?,
        };
        let rates = if response.is_sum { &rates.for_short_context() } else { rates };
        let basis = if rates.is_lower_bound { Basis::LowerBound } else { Basis::Rates };
        let by_class = Some(rates.cost_by_class(&response.tokens).map(|usd| usd * multiplier));
        Some(Cost { usd: rates.cost(&response.tokens) * multiplier, basis, by_class })
    }

    fn add(&mut self, model: Model) -> usize {
        let UsageSettings { aliases, prices, tiers, .. } = &self.settings;
        let listed_as = setting(aliases, &[&model.name]).unwrap_or(&model.name);
        let names = [model.name.as_str(), listed_as];
        let multiplier = model.tier.as_ref().and_then(|tier| setting(tiers, &names)?.get(tier));
        // A multiplier applies to the standard price.
        let tier = model.tier.clone().filter(|_| multiplier.is_none());
        let source = match setting(prices, &names) {
            Some(prices) => {
                let mut rates = Rates::own(prices);
                rates.is_lower_bound = tier.as_deref().is_some_and(is_premium);
                PriceSource::Own(rates)
            }
            None => PriceSource::Table(self.cache.entry(Model {
                name: listed_as.clone(),
                tier,
                agent: model.agent.clone(),
            })),
        };
        self.known.push(KnownModel { model, source, multiplier: multiplier.map_or(1.0, |multiplier| multiplier.0) });
        self.known.len() - 1
    }

    /// Fails if the table proved unreadable, which makes the costs wrong.
    pub fn finish(self, saves_rates: bool) -> Result<(), BadPriceTable> {
        let table = self.table.checked()?;
        if saves_rates {
            self.cache.save(self.archive, self.now, &table);
        }
        Ok(())
    }
}

/// The entry for the first of the names that has one, in any spelling.
fn setting<'s, T>(by_model: &'s BTreeMap<String, T>, names: &[&str]) -> Option<&'s T> {
    names.iter().flat_map(|name| spellings(name)).find_map(|name| by_model.get(name))
}
