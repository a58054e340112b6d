//! The `[usage]` section: prices that the bundled table lacks or has wrong.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;

use serde::Deserialize;
use ureq::http::Uri;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct UsageSettings {
    /// The user's copy of the genai-prices data, to use instead of the bundled or downloaded one.
    pub price_table: Option<PathBuf>,
    /// Where an update of the prices comes from.
    pub price_url: Option<PriceUrl>,
    /// The most seconds that an update may take.
    pub price_timeout: Option<NonZeroU16>,
    /// Maps a model's name in transcripts to a name that has a price.
    pub aliases: BTreeMap<String, String>,
    pub prices: BTreeMap<String, OwnPrices>,
    /// By model and service tier, the multiple of the standard price that the tier costs.
    pub tiers: BTreeMap<String, BTreeMap<String, Multiplier>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct PriceUrl(pub(super) Uri);

impl TryFrom<String> for PriceUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = text.parse().ok().filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https")));
        url.map(Self).ok_or("expected an address that starts with https:// or http://")
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Multiplier(pub f64);

impl TryFrom<f64> for Multiplier {
    type Error = &'static str;

    fn try_from(factor: f64) -> Result<Self, Self::Error> {
        let multiplier = (0.0..=1000.0).contains(&factor).then_some(Self(factor));
        multiplier.ok_or("expected a multiple of the standard price, from 0 to 1000")
    }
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
