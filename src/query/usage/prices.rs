//! What a response costs: at the user's own prices, or else at those of the table.

use std::path::Path;

use jiff::Timestamp;

use super::memo::{Entry, Memo};
use super::names::spellings;
use super::rates::Rates;
use super::settings::UsageSettings;
use super::table::{BadPriceTable, Model, Table};
use crate::store::Response;

pub(super) struct Prices<'a> {
    settings: &'a UsageSettings,
    archive: &'a Path,
    /// The time of a response that has none.
    now: Timestamp,
    table: Table,
    memo: Memo,
    /// There are a few dozen at most, and the latest is the likeliest.
    tariffs: Vec<(Model, Tariff)>,
}

enum Tariff {
    Own(Rates),
    Listed(Entry),
}

impl<'a> Prices<'a> {
    pub fn load(settings: &'a UsageSettings, archive: &'a Path, now: Timestamp) -> Result<Self, BadPriceTable> {
        let (table, memo) = match &settings.price_table {
            Some(path) => (Table::read(path)?, Memo::default()),
            None => (Table::Bundled, Memo::beside(archive)),
        };
        Ok(Self { settings, archive, now, table, memo, tariffs: Vec::new() })
    }

    /// `None` for a model that has no price.
    pub fn cost(&mut self, response: &Response, agent: &str) -> Option<f64> {
        let (name, tier) = (response.model?, response.tier);
        let is_it =
            |(model, _): &(Model, _)| (&*model.name, model.tier.as_deref(), &*model.agent) == (name, tier, agent);
        let index = self.tariffs.iter().rposition(is_it).unwrap_or_else(|| {
            self.add(Model { name: name.to_owned(), tier: tier.map(str::to_owned), agent: agent.to_owned() })
        });
        match &self.tariffs[index].1 {
            Tariff::Own(rates) => Some(rates.cost(&response.tokens)),
            Tariff::Listed(entry) => {
                self.memo.cost(*entry, response.at.unwrap_or(self.now), &response.tokens, &self.table)
            }
        }
    }

    fn add(&mut self, model: Model) -> usize {
        let UsageSettings { aliases, prices, .. } = self.settings;
        let own = |name| spellings(name).iter().find_map(|name| prices.get(*name));
        let listed_as = spellings(&model.name).iter().find_map(|name| aliases.get(*name)).unwrap_or(&model.name);
        let tariff = match own(&model.name).or_else(|| own(listed_as)) {
            Some(prices) => Tariff::Own(Rates::own(prices)),
            None => Tariff::Listed(self.memo.entry(Model { name: listed_as.clone(), ..model.clone() })),
        };
        self.tariffs.push((model, tariff));
        self.tariffs.len() - 1
    }

    /// Keeps what was looked up for the next report.
    pub fn save(self) {
        self.memo.save(self.archive, self.now);
    }
}
