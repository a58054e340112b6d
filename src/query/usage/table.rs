//! The genai-prices table: the one that is built in, a download, or the user's own copy.

use std::cell::OnceCell;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::names::lookups;
use super::rates::{Amounts, Rates};
use super::tiers::{fast_mode_multiplier, is_premium};
use crate::model::Digest;

/// The most bytes read from a price table, which is normally under 1 MiB. A wrong path may name an endless device.
pub(super) const TABLE_LIMIT: u64 = 64 << 20;

/// A response that has every class of token, for comparing prices.
const SAMPLE: Amounts = [1000.0; 5];

/// The start of 2100, when every price in the table has taken effect.
const FAR_FUTURE: Timestamp = Timestamp::constant(4_102_444_800, 0);

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause:#}; {}", path.display(), origin.remedy())]
pub(crate) struct BadPriceTable {
    path: PathBuf,
    origin: Origin,
    cause: anyhow::Error,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Origin {
    /// Named in the settings. It replaces the bundled table.
    Settings,
    /// Saved by an update. The bundled table, which an upgrade may have made the newer one, prices what it lacks.
    Download,
}

impl Origin {
    fn remedy(self) -> String {
        match self {
            Self::Settings => {
                format!("`price_table` in the settings must name a copy of {}", genai_prices::REMOTE_DATA_URL)
            }
            Self::Download => "delete it, or run `wakelog usage --update-prices`".to_owned(),
        }
    }
}

/// The inputs, other than time, that select a price from the table.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Model {
    pub name: String,
    pub tier: Option<String>,
    pub agent: String,
}

/// The default is the bundled table alone. Each table is decoded on first use.
#[derive(Default)]
pub(super) struct Table(Option<TableFile>);

struct TableFile {
    path: PathBuf,
    origin: Origin,
    metadata: Metadata,
    decoded: OnceCell<anyhow::Result<Calculator>>,
}

/// One model's entry in one table.
#[derive(Clone, Copy)]
struct Listing<'a> {
    table: &'a Calculator,
    name: &'a str,
    provider: Option<&'a str>,
}

impl Table {
    /// The table that the settings name, else the download if there is one, else the bundled table.
    pub fn choose(named: Option<&Path>, download: &Path) -> Result<Self, BadPriceTable> {
        let (path, origin) = named.map_or((download, Origin::Download), |path| (path, Origin::Settings));
        let path = path.to_owned();
        match path.metadata() {
            Ok(metadata) => Ok(Self(Some(TableFile { path, origin, metadata, decoded: OnceCell::new() }))),
            Err(_) if origin == Origin::Download => Ok(Self::default()),
            Err(cause) => Err(BadPriceTable { path, origin, cause: cause.into() }),
        }
    }

    /// A hash that changes with the table's file.
    pub fn version(&self) -> Digest {
        let numbers = self.0.iter().flat_map(|TableFile { metadata: file, origin, .. }| {
            [*origin as i64, file.ino().cast_signed(), file.size().cast_signed(), file.ctime(), file.ctime_nsec()]
        });
        numbers.fold(Digest::default(), Digest::and_number)
    }

    pub fn downloaded_at(&self) -> Option<Timestamp> {
        let download = self.0.as_ref().filter(|file| file.origin == Origin::Download)?;
        Timestamp::from_second(download.metadata.mtime()).ok()
    }

    /// Fails if the file was needed and could not be decoded. The rates that were looked up are then wrong.
    pub fn checked(mut self) -> Result<Self, BadPriceTable> {
        if let Some(TableFile { path, origin, decoded, .. }) =
            self.0.take_if(|file| matches!(file.decoded.get(), Some(Err(_))))
            && let Some(Err(cause)) = decoded.into_inner()
        {
            return Err(BadPriceTable { path, origin, cause });
        }
        Ok(self)
    }

    /// `None` for a model that has no price. A `guess` that is right saves most of the work.
    pub fn rates(&self, model: &Model, at: Timestamp, guess: Option<&Rates>) -> Option<Rates> {
        let listing = self.listing(model, at)?;
        let tier = model.tier.as_deref();
        let is_listed = listing.price(tier, at, SAMPLE) != listing.price(None, at, SAMPLE);
        let unlisted_tier = tier.filter(|_| !is_listed);
        let multiplier = unlisted_tier.and_then(|tier| listing.multiplier(tier));
        let price = |amounts| Some(listing.price(tier, at, amounts)? * multiplier.unwrap_or(1.0));
        let mut rates = guess.filter(|guess| guess.reproduce(price)).cloned().or_else(|| Rates::infer(price))?;
        rates.is_lower_bound = multiplier.is_none() && unlisted_tier.is_some_and(is_premium);
        Some(rates)
    }

    fn listing<'a>(&'a self, model: &'a Model, at: Timestamp) -> Option<Listing<'a>> {
        // The table also lists models whose price it does not know.
        let is_known = |price: f64| price > 0.0 || model.name.ends_with("free");
        let find = |table| {
            let names = lookups(&model.name, &model.agent).into_iter();
            names
                .map(|(name, provider)| Listing { table, name, provider })
                .find(|it| it.price(None, at, SAMPLE).is_some_and(is_known))
        };
        let Some(file) = &self.0 else { return find(Calculator::bundled()) };
        let table = file.decoded.get_or_init(|| read(&file.path)).as_ref().ok()?;
        find(table).or_else(|| find((file.origin == Origin::Download).then(Calculator::bundled)?))
    }
}

impl Listing<'_> {
    /// The multiple of the standard price for a tier that has no rates at the time of a response. The table dates
    /// a tier's rates from when they were first checked, so its later rates give the ratio.
    fn multiplier(self, tier: &str) -> Option<f64> {
        let standard = self.calculate(None, FAR_FUTURE, SAMPLE)?;
        match self.price(Some(tier), FAR_FUTURE, SAMPLE)? {
            later if later != standard.total_price && standard.total_price > 0.0 => Some(later / standard.total_price),
            _ => fast_mode_multiplier(&standard.model_id).filter(|_| tier == "fast"),
        }
    }

    /// The standard price, if the table has none for the tier.
    fn price(self, tier: Option<&str>, at: Timestamp, amounts: Amounts) -> Option<f64> {
        Some(self.calculate(tier, at, amounts)?.total_price)
    }

    fn calculate(self, tier: Option<&str>, at: Timestamp, amounts: Amounts) -> Option<PriceCalculation> {
        let [fresh, read, write, hour, output] = amounts;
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
        request.timestamp = Some(UNIX_EPOCH + Duration::from_secs(at.as_second().max(0).cast_unsigned()));
        // Providers name the tier differently, and the table ignores a name that it does not use.
        if let Some(tier) = tier {
            request.price_context.extend(["service_tier", "processing", "speed"].map(|name| (name, tier)));
        }
        self.table.calculate(&request).ok()
    }
}

fn read(path: &Path) -> anyhow::Result<Calculator> {
    decode(io::read_to_string(File::open(path)?.take(TABLE_LIMIT))?.as_bytes())
}

pub(super) fn decode(json: &[u8]) -> anyhow::Result<Calculator> {
    Ok(Calculator::from_json(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json))?)
}

/// How many of a table's models have a price for tokens.
pub(super) fn count_priced_models(table: &Calculator) -> usize {
    let listings = table.providers().flat_map(|provider| {
        provider.models().map(move |model| Listing { table, name: model.id(), provider: Some(provider.id()) })
    });
    listings.filter(|listing| listing.price(None, FAR_FUTURE, SAMPLE) > Some(0.0)).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Tokens;

    #[test]
    fn the_rates_of_every_listed_model_give_the_tables_own_prices() {
        let (table, mut random) = (Table::default(), fastrand::Rng::with_seed(6));
        let (mut guess, mut compared) = (None, 0);
        let makers = Calculator::bundled().providers().filter(|provider| {
            matches!(provider.id(), "anthropic" | "openai" | "google" | "deepseek" | "x-ai" | "perplexity")
        });
        // A name with a route is looked up under another.
        for name in
            makers.flat_map(|provider| provider.models()).map(|model| model.id()).filter(|name| !name.contains('/'))
        {
            let at = Timestamp::from_second(random.i64(1_740_000_000..1_800_000_000)).unwrap();
            let listing = Listing { table: Calculator::bundled(), name, provider: None };
            let is_listed = |tier: &&str| listing.price(Some(tier), at, SAMPLE) != listing.price(None, at, SAMPLE);
            let tier = random.choice([None, Some("batch"), Some("priority")]).flatten().filter(is_listed);
            let model = Model { name: name.to_owned(), tier: tier.map(str::to_owned), agent: String::new() };
            let Some(rates) = table.rates(&model, at, guess.as_ref()) else { continue };
            for size in [0, 128_000, 128_001, 200_000, 200_001, 272_000, 272_001, random.u32(..400_000)] {
                let (read, write) = (random.u32(..=size / 2), random.u32(..=size / 2));
                let (fresh, hour, output) = (size - read - write, write / 3, random.u32(..9000));
                let listed = listing.price(tier, at, [fresh, read, write - hour, hour, output].map(f64::from));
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
