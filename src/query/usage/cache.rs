//! Caches looked-up rates in a file beside the archive, because decoding the price table takes twice as long as
//! the rest of a report. Dropping the table's unused fields barely shortens that.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::rates::Rates;
use super::table::{Model, Table};
use crate::model::Digest;
use crate::sys::sidecar;

const SUFFIX: &str = ".rates.json";

/// Prices change at midnight UTC, or with the time of day, and then on the half hour.
const PERIOD_SECONDS: i64 = 30 * 60;
const PERIODS_IN_A_WEEK: i64 = 7 * 48;

/// The most models whose future rates are prefetched. Each takes about 10 ms.
const MAX_PREFETCHED_MODELS: usize = 8;

pub(super) struct RateCache {
    /// Identifies the running build and the table's file. `None` for a cache that is not saved.
    pub version: Option<Digest>,
    models: Vec<ModelRates>,
    has_grown: bool,
}

#[derive(Serialize, Deserialize)]
struct CacheFile {
    /// A hash of `models` and of the cache's version. The build is part of that, since it has a table compiled in.
    checksum: Digest,
    models: Box<RawValue>,
}

#[derive(Serialize, Deserialize)]
struct ModelRates {
    model: Model,
    /// The spans, keyed by their first period.
    spans: BTreeMap<i64, Span>,
    /// The latest period that this report has asked for.
    #[serde(skip)]
    used: Option<i64>,
}

/// Consecutive periods that have the same rates, or no price.
#[derive(Serialize, Deserialize)]
struct Span {
    last: i64,
    rates: Option<Rates>,
}

/// A model's index in the cache.
#[derive(Clone, Copy)]
pub(super) struct ModelIndex(usize);

impl RateCache {
    /// Loads the rates that this build has cached for an archive, from this table.
    pub fn load(archive: &Path, table: &Table) -> Self {
        let version = build_id().map(|build| build.and_digest(table.version()));
        let saved = sidecar::read::<CacheFile>(archive, SUFFIX)
            .filter(|saved| version.is_some_and(|version| version.and(saved.models.get()) == saved.checksum));
        let models = saved.and_then(|saved| serde_json::from_str(saved.models.get()).ok());
        Self { version, models: models.unwrap_or_default(), has_grown: false }
    }

    pub fn entry(&mut self, model: Model) -> ModelIndex {
        ModelIndex(self.models.iter().position(|known| known.model == model).unwrap_or_else(|| {
            self.models.push(ModelRates { model, spans: BTreeMap::new(), used: None });
            self.models.len() - 1
        }))
    }

    /// `None` for a model that has no price at that time.
    pub fn rates(&mut self, ModelIndex(model): ModelIndex, at: Timestamp, table: &Table) -> Option<&Rates> {
        let (cached, period) = (&mut self.models[model], period_of(at));
        cached.used = cached.used.max(Some(period));
        if cached.span_containing(period).is_none() {
            self.has_grown = true;
            cached.look_up(period, table);
        }
        cached.span_containing(period)?.rates.as_ref()
    }

    /// Saves the cache if it has grown. The table is then already decoded, so the next week's rates are
    /// prefetched for recently used models.
    pub fn save(mut self, archive: &Path, now: Timestamp, table: &Table) {
        let Some(version) = self.version.filter(|_| self.has_grown) else { return };
        let now = period_of(now);
        self.models.sort_by_key(|cached| Reverse(cached.used));
        let latest = self.models.iter_mut().take(MAX_PREFETCHED_MODELS);
        for cached in latest.filter(|cached| cached.used > Some(now - PERIODS_IN_A_WEEK)) {
            for period in now..now + PERIODS_IN_A_WEEK {
                if cached.span_containing(period).is_none() {
                    cached.look_up(period, table);
                }
            }
        }
        if let Ok(models) = serde_json::value::to_raw_value(&self.models) {
            sidecar::write(archive, SUFFIX, &CacheFile { checksum: version.and(models.get()), models });
        }
    }
}

/// Deletes the saved rates and sums, which reveal which models were used and when.
pub(crate) fn forget_costs(archive: &Path) -> anyhow::Result<()> {
    [SUFFIX, super::sums::SUFFIX].into_iter().try_for_each(|suffix| sidecar::remove(archive, suffix))
}

impl ModelRates {
    /// The span that contains the period, or else the last span before it.
    fn latest(&self, period: i64) -> Option<&Span> {
        self.spans.range(..=period).next_back().map(|(_, span)| span)
    }

    fn span_containing(&self, period: i64) -> Option<&Span> {
        self.latest(period).filter(|span| period <= span.last)
    }

    /// Adds the rates of a period that no span contains.
    fn look_up(&mut self, period: i64, table: &Table) {
        let at = Timestamp::from_second(period * PERIOD_SECONDS).unwrap_or_default();
        let neighbour = self.latest(period).or_else(|| self.spans.values().next());
        let rates = table.rates(&self.model, at, neighbour.and_then(|span| span.rates.as_ref()));
        let before = self.spans.range_mut(..=period).next_back().map(|(_, span)| span);
        match before.filter(|span| span.last + 1 == period && span.rates == rates) {
            Some(span) => span.last = period,
            None => drop(self.spans.insert(period, Span { last: period, rates })),
        }
    }
}

/// A hash that differs between builds.
fn build_id() -> Option<Digest> {
    let file = std::env::current_exe().ok()?.metadata().ok()?;
    let numbers = [file.size().cast_signed(), file.mtime(), file.mtime_nsec()];
    Some(numbers.into_iter().fold(Digest::of(env!("CARGO_PKG_VERSION")), Digest::and_number))
}

fn period_of(at: Timestamp) -> i64 {
    at.as_second().div_euclid(PERIOD_SECONDS)
}
