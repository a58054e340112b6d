//! What responses cost: at the user's own prices, or else at those of the genai-prices table.

use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use genai_prices::{Calculator, PriceRequest, Usage, UsageKey};
use jiff::Timestamp;

use super::ledger::{Model, Spent};
use super::names::{lookups, spellings};
use crate::model::Tokens;
use crate::settings::{OwnPrices, UsageSettings};

/// The table is under 1 MiB. This stops a wrong path, such as a device, from being read for ever.
const TABLE_LIMIT: u64 = 64 << 20;

/// Multiples of this add up exactly, so that rounding cannot lift a mean onto the next step of rates.
const GRAIN: f64 = 1.0 / (1 << 28) as f64;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause:#}; `price_table` in the settings must name a copy of {}", path.display(), genai_prices::REMOTE_DATA_URL)]
pub(crate) struct BadPriceTable {
    path: PathBuf,
    cause: anyhow::Error,
}

pub(super) struct Prices<'a> {
    settings: &'a UsageSettings,
    newer_table: Option<Calculator>,
}

/// How one model is priced.
pub(super) enum Tariff<'a> {
    Own(OwnPrices),
    Listed(Listing<'a>),
}

pub(super) struct Listing<'a> {
    table: &'a Calculator,
    name: &'a str,
    provider: Option<&'a str>,
    tier: Option<&'a str>,
}

/// Fresh input, cache reads, five-minute cache writes, one-hour cache writes, and output.
type Amounts = [f64; 5];

/// Starts to decode the bundled table, which takes longer than all else that a report needs.
pub(crate) fn preload_prices() {
    std::thread::spawn(Calculator::bundled);
}

impl<'a> Prices<'a> {
    pub fn load(settings: &'a UsageSettings) -> Result<Self, BadPriceTable> {
        let load = |path: &PathBuf| {
            let read = || {
                let json = std::io::Read::take(std::fs::File::open(path)?, TABLE_LIMIT);
                anyhow::Ok(Calculator::from_json(std::io::read_to_string(json)?.trim_start_matches('\u{feff}'))?)
            };
            read().map_err(|cause| BadPriceTable { path: path.clone(), cause })
        };
        Ok(Self { settings, newer_table: settings.price_table.as_ref().map(load).transpose()? })
    }

    fn table(&self) -> &Calculator {
        self.newer_table.as_ref().unwrap_or_else(|| Calculator::bundled())
    }

    /// `None` for a model that has no price.
    pub fn tariff<'s>(&'s self, model: &'s Model) -> Option<Tariff<'s>> {
        let own = |name| spellings(name).iter().find_map(|name| self.settings.prices.get(*name));
        let name = model.name.as_deref()?;
        let alias = spellings(name).iter().find_map(|name| self.settings.aliases.get(*name));
        let listed_as = alias.map_or(name, String::as_str);
        if let Some(prices) = own(name).or_else(|| own(listed_as)) {
            return Some(Tariff::Own(*prices));
        }
        let (table, tier) = (self.table(), model.tier.as_deref());
        let mut listings = lookups(listed_as, &model.agent).into_iter().map(|(name, provider)| Listing {
            table,
            name,
            provider,
            tier,
        });
        // The table also lists models whose price it does not know.
        let has_price = |listing: &Listing| {
            listing.price([1.0; 5], None).is_some_and(|price| price > 0.0 || name.ends_with("free"))
        };
        listings.find(has_price).map(Tariff::Listed)
    }
}

impl Tariff<'_> {
    /// The sum of each response's own price, at the rates of that time.
    pub fn cost(&self, responses: &mut [Spent], at: Option<Timestamp>) -> Option<f64> {
        match self {
            Self::Own(prices) => {
                let write = prices.cache_write.unwrap_or(prices.input);
                let (read, hour) = (prices.cache_read.unwrap_or(prices.input), prices.cache_write_1h.unwrap_or(write));
                let rates = [prices.input, read, write, hour, prices.output];
                Some(sum(responses).iter().zip(rates).map(|(tokens, rate)| tokens * rate.0 / 1e6).sum())
            }
            Self::Listed(listing) => listing.cost(responses, at),
        }
    }
}

impl Listing<'_> {
    /// Asking the table costs microseconds, which is too much for every response. Rates step up with
    /// the size of the context and are flat in between, so responses on one step cost together
    /// what their mean does, times their number.
    fn cost(&self, responses: &mut [Spent], at: Option<Timestamp>) -> Option<f64> {
        let rate_at = |context: u64| {
            let size = context.max(1) as f64;
            Some(self.price([size / 4.0; 5], at)? / size)
        };
        let is_flat = match responses.len() {
            ..=1 => true,
            2 | 3 => false,
            _ => {
                let sizes = responses.iter().map(context);
                let (low, high) = (rate_at(sizes.clone().min()?)?, rate_at(sizes.max()?)?);
                (high - low).abs() <= low * 1e-12
            }
        };
        if is_flat {
            let count = responses.len() as f64;
            let mean = sum(responses).map(|tokens| (tokens / count / GRAIN).floor() * GRAIN);
            return Some(self.price(mean, at)? * count);
        }
        let middle = responses.len() / 2;
        responses.select_nth_unstable_by_key(middle, context);
        let (smaller, larger) = responses.split_at_mut(middle);
        Some(self.cost(smaller, at)? + self.cost(larger, at)?)
    }

    fn price(&self, [fresh, read, write, hour, output]: Amounts, at: Option<Timestamp>) -> Option<f64> {
        let usage = Usage::from([
            (UsageKey::INPUT_TOKENS, fresh + read + write + hour),
            (UsageKey::CACHE_READ_TOKENS, read),
            (UsageKey::CACHE_WRITE_TOKENS, write + hour),
            (UsageKey::CACHE_WRITE_5M_TOKENS, write),
            (UsageKey::CACHE_WRITE_1H_TOKENS, hour),
            (UsageKey::OUTPUT_TOKENS, output),
        ]);
        let mut request = PriceRequest::new(self.name, &usage);
        request.provider_id = self.provider;
        request.timestamp = at.map(|at| UNIX_EPOCH + Duration::from_secs(at.as_second().max(0).cast_unsigned()));
        request.price_context.extend(self.tier.map(|tier| match tier {
            "batch" => ("processing", tier),
            _ => ("service_tier", tier),
        }));
        Some(self.table.calculate(&request).ok()?.total_price)
    }
}

fn amounts(tokens: &Tokens) -> Amounts {
    let Tokens { input, output, cache_read, cache_write, cache_write_1h } = *tokens;
    let hour = cache_write_1h.min(cache_write).unwrap_or(0);
    let short = cache_write.map(|all| all - hour);
    [input, cache_read, short, Some(hour), output].map(|count| count.map_or(0.0, f64::from))
}

fn sum(responses: &[Spent]) -> Amounts {
    let add = |sum: Amounts, more: Amounts| std::array::from_fn(|part| sum[part] + more[part]);
    responses.iter().map(|spent| amounts(&spent.tokens)).fold([0.0; 5], add)
}

/// All of a response's input, which is what long-context rates go by.
fn context(Spent { tokens, .. }: &Spent) -> u64 {
    [tokens.input, tokens.cache_read, tokens.cache_write].into_iter().flatten().map(u64::from).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_costs_what_its_responses_cost_one_by_one() {
        let (settings, mut random) = (UsageSettings::default(), fastrand::Rng::with_seed(6));
        let prices = Prices::load(&settings).unwrap();
        for name in ["claude-sonnet-4-5", "gemini-2.5-pro", "gpt-5", "deepseek-chat"] {
            let model = Model { name: Some(name.to_owned()), tier: None, agent: String::new() };
            let tariff = prices.tariff(&model).unwrap();
            for round in 0..60 {
                let response = |_| {
                    // Half of the batches lie exactly on the edge of a step.
                    let size = if round % 2 == 0 { 200_000 } else { random.u32(..400_000) };
                    let (read, write) = (random.u32(..=size / 2), random.u32(..=size / 2));
                    let counts = [size - read - write, random.u32(..9000), read, write, write / 3];
                    let [input, output, cache_read, cache_write, cache_write_1h] = counts.map(Some);
                    Spent { tokens: Tokens { input, output, cache_read, cache_write, cache_write_1h }, partial: false }
                };
                let mut batch: Vec<Spent> = (0..=round).map(response).collect();
                let at = Some(Timestamp::from_second(1_772_000_000).unwrap());
                let singly: f64 = batch.chunks_mut(1).map(|one| tariff.cost(one, at).unwrap()).sum();
                let together = tariff.cost(&mut batch, at).unwrap();
                assert!((together - singly).abs() < 1e-9, "{name}: {together} and {singly}");
            }
        }
    }
}
