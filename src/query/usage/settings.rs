//! The `[usage]` section: prices that the bundled table lacks or has wrong.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct UsageSettings {
    /// A newer copy of the genai-prices data, to use instead of the bundled one.
    pub price_table: Option<PathBuf>,
    /// Maps a model's name in transcripts to a name that has a price.
    pub aliases: BTreeMap<String, String>,
    pub prices: BTreeMap<String, OwnPrices>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OwnPrices {
    pub input: Price,
    pub output: Price,
    pub cache_read: Option<Price>,
    pub cache_write: Option<Price>,
    pub cache_write_1h: Option<Price>,
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Price(pub f64);

impl TryFrom<f64> for Price {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        let price = (0.0..=1e6).contains(&dollars).then_some(Self(dollars));
        price.ok_or("expected a price in US dollars per million tokens, from 0 to 1000000")
    }
}
