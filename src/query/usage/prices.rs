//! Prices responses with the user's own prices, or else with the price table.

use std::path::Path;

use jiff::Timestamp;

use super::cache::{ModelIndex, RateCache};
use super::names::spellings;
use super::rates::Rates;
use super::settings::UsageSettings;
use super::table::{BadPriceTable, Model, Table};
use crate::store::Response;

pub(super) struct Prices<'a> {
    settings: &'a UsageSettings,
    archive: &'a Path,
    /// The time used for a response that has no timestamp.
    now: Timestamp,
    table: Table,
    cache: RateCache,
    /// Searched linearly from the end: there are a few dozen at most, and the newest is the most likely.
    sources: Vec<(Model, PriceSource)>,
}

enum PriceSource {
    Own(Rates),
    Table(ModelIndex),
}

impl<'a> Prices<'a> {
    pub fn load(settings: &'a UsageSettings, archive: &'a Path, now: Timestamp) -> Result<Self, BadPriceTable> {
        let (table, cache) = match &settings.price_table {
            Some(path) => (Table::read(path)?, RateCache::default()),
            None => (Table::Bundled, RateCache::load(archive)),
        };
        Ok(Self { settings, archive, now, table, cache, sources: Vec::new() })
    }

    /// `None` for a model that has no price.
    pub fn cost(&mut self, response: &Response, agent: &str) -> Option<f64> {
        let (name, tier) = (response.model?, response.tier);
        let matches =
            |(model, _): &(Model, _)| (&*model.name, model.tier.as_deref(), &*model.agent) == (name, tier, agent);
        let index = self.sources.iter().rposition(matches).unwrap_or_else(|| {
            self.add(Model { name: name.to_owned(), tier: tier.map(str::to_owned), agent: agent.to_owned() })
        });
        match &self.sources[index].1 {
            PriceSource::Own(rates) => Some(rates.cost(&response.tokens)),
            PriceSource::Table(entry) => {
                self.cache.cost(*entry, response.at.unwrap_or(self.now), &response.tokens, &self.table)
            }
        }
    }

    fn add(&mut self, model: Model) -> usize {
        let UsageSettings { aliases, prices, .. } = self.settings;
        let own = |name| spellings(name).iter().find_map(|name| prices.get(*name));
        let listed_as = spellings(&model.name).iter().find_map(|name| aliases.get(*name)).unwrap_or(&model.name);
        let source = match own(&model.name).or_else(|| own(listed_as)) {
            Some(prices) => PriceSource::Own(Rates::own(prices)),
            None => PriceSource::Table(self.cache.entry(Model { name: listed_as.clone(), ..model.clone() })),
        };
        self.sources.push((model, source));
        self.sources.len() - 1
    }

    /// Saves the cache for the next report.
    pub fn save(self) {
        self.cache.save(self.archive, self.now);
    }
}
