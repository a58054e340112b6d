//! The genai-prices table: the one that is built in, or the user's newer copy.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use genai_prices::{Calculator, PriceRequest, Usage, UsageKey};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::names::lookups;
use super::rates::{Amounts, Rates};

/// The most bytes read from a price table, which is normally under 1 MiB. A wrong path may name an endless device.
const TABLE_LIMIT: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause:#}; `price_table` in the settings must name a copy of {}", path.display(), genai_prices::REMOTE_DATA_URL)]
pub(crate) struct BadPriceTable {
    path: PathBuf,
    cause: anyhow::Error,
}

/// The inputs, other than time, that select a price from the table.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Model {
    pub name: String,
    pub tier: Option<String>,
    pub agent: String,
}

pub(super) enum Table {
    /// Decoded on first use.
    Bundled,
    Newer(Calculator),
}

impl Table {
    pub fn read(path: &Path) -> Result<Self, BadPriceTable> {
        let read = || {
            let json = io::read_to_string(File::open(path)?.take(TABLE_LIMIT))?;
            anyhow::Ok(Self::Newer(Calculator::from_json(json.trim_start_matches('\u{feff}'))?))
        };
        read().map_err(|cause| BadPriceTable { path: path.to_owned(), cause })
    }

    /// `None` for a model that has no price. A `guess` that is right saves most of the work.
    pub fn rates(&self, model: &Model, at: Timestamp, guess: Option<&Rates>) -> Option<Rates> {
        let pricing = |(name, provider)| move |amounts| self.price(name, provider, model.tier.as_deref(), at, amounts);
        // The table also lists models whose price it does not know.
        let is_known = |price: f64| price > 0.0 || model.name.ends_with("free");
        let mut listings = lookups(&model.name, &model.agent).into_iter().map(pricing);
        let price = listings.find(|price| price([1.0; 5]).is_some_and(is_known))?;
        guess.filter(|guess| guess.reproduce(price)).cloned().or_else(|| Rates::infer(price))
    }

    fn price(
        &self,
        name: &str,
        provider: Option<&str>,
        tier: Option<&str>,
        at: Timestamp,
        [fresh, read, write, hour, output]: Amounts,
    ) -> Option<f64> {
        let usage = Usage::from([
            (UsageKey::INPUT_TOKENS, fresh + read + write + hour),
            (UsageKey::CACHE_READ_TOKENS, read),
            (UsageKey::CACHE_WRITE_TOKENS, write + hour),
            (UsageKey::CACHE_WRITE_5M_TOKENS, write),
            (UsageKey::CACHE_WRITE_1H_TOKENS, hour),
            (UsageKey::OUTPUT_TOKENS, output),
        ]);
        let mut request = PriceRequest::new(name, &usage);
        request.provider_id = provider;
        request.timestamp = Some(UNIX_EPOCH + Duration::from_secs(at.as_second().max(0).cast_unsigned()));
        request.price_context.extend(tier.map(|tier| match tier {
            "batch" => ("processing", tier),
            _ => ("service_tier", tier),
        }));
        let calculator = match self {
            Self::Bundled => Calculator::bundled(),
            Self::Newer(calculator) => calculator,
        };
        Some(calculator.calculate(&request).ok()?.total_price)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Tokens;

    #[test]
    fn the_rates_of_every_listed_model_give_the_tables_own_prices() {
        let (table, mut random) = (Table::Bundled, fastrand::Rng::with_seed(6));
        let (mut guess, mut compared) = (None, 0);
        let makers = Calculator::bundled().providers().filter(|provider| {
            matches!(provider.id(), "anthropic" | "openai" | "google" | "deepseek" | "x-ai" | "perplexity")
        });
        // A name with a route is looked up under another.
        for name in
            makers.flat_map(|provider| provider.models()).map(|model| model.id()).filter(|name| !name.contains('/'))
        {
            let at = Timestamp::from_second(random.i64(1_740_000_000..1_800_000_000)).unwrap();
            let tier = random.choice([None, Some("batch"), Some("priority")]).flatten();
            let model = Model { name: name.to_owned(), tier: tier.map(str::to_owned), agent: String::new() };
            let Some(rates) = table.rates(&model, at, guess.as_ref()) else { continue };
            for size in [0, 128_000, 128_001, 200_000, 200_001, 272_000, 272_001, random.u32(..400_000)] {
                let (read, write) = (random.u32(..=size / 2), random.u32(..=size / 2));
                let (fresh, hour, output) = (size - read - write, write / 3, random.u32(..9000));
                let listed =
                    table.price(name, None, tier, at, [fresh, read, write - hour, hour, output].map(f64::from));
                let [input, output, cache_read, cache_write, cache_write_1h] =
                    [fresh, output, read, write, hour].map(Some);
                let ours = rates.cost(&Tokens { input, output, cache_read, cache_write, cache_write_1h });
                assert!(
                    listed.is_some_and(|listed| (ours - listed).abs() < 1e-9),
                    "{name} at {size}: {ours} and {listed:?}"
                );
                compared += 1;
            }
            guess = Some(rates);
        }
        assert!(compared > 800, "{compared}");
    }
}
