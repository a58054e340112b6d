//! The rates that have been looked up, kept beside the archive, because decoding the table takes
//! twice as long as all else in a report.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::rates::Rates;
use super::table::{Model, Table};
use crate::model::{Digest, Tokens};
use crate::sys::sidecar;

const SUFFIX: &str = ".rates.json";

/// Prices change at midnight UTC, or with the time of day, and then on the half hour.
const PERIOD_SECONDS: i64 = 30 * 60;
const PERIODS_IN_A_WEEK: i64 = 7 * 48;

/// How many models are looked ahead for. Each takes some 10 ms.
const MODELS_IN_USE: usize = 8;

#[derive(Default)]
pub(super) struct Memo {
    /// `None` for one that is not to be saved.
    program: Option<Digest>,
    models: Vec<History>,
    has_grown: bool,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    /// A hash of the rest and of the program, since the table is part of that.
    seal: Digest,
    models: Box<RawValue>,
}

#[derive(Serialize, Deserialize)]
struct History {
    model: Model,
    /// By their first period.
    spans: BTreeMap<i64, Span>,
    /// The latest period that this report has asked for.
    #[serde(skip)]
    used: Option<i64>,
}

/// Periods in a row that have the same rates, or none.
#[derive(Serialize, Deserialize)]
struct Span {
    last: i64,
    rates: Option<Rates>,
}

/// A model's place in a memo.
#[derive(Clone, Copy)]
pub(super) struct Entry(usize);

impl Memo {
    /// What this program has looked up in its bundled table so far.
    pub fn beside(archive: &Path) -> Self {
        let program = this_program();
        let saved = sidecar::read::<Saved>(archive, SUFFIX)
            .filter(|saved| program.is_some_and(|program| program.and(saved.models.get()) == saved.seal));
        let models = saved.and_then(|saved| serde_json::from_str(saved.models.get()).ok());
        Self { program, models: models.unwrap_or_default(), has_grown: false }
    }

    pub fn entry(&mut self, model: Model) -> Entry {
        Entry(self.models.iter().position(|known| known.model == model).unwrap_or_else(|| {
            self.models.push(History { model, spans: BTreeMap::new(), used: None });
            self.models.len() - 1
        }))
    }

    /// `None` for a model that has no price at that time.
    pub fn cost(&mut self, Entry(model): Entry, at: Timestamp, tokens: &Tokens, table: &Table) -> Option<f64> {
        let (history, period) = (&mut self.models[model], period_of(at));
        history.used = history.used.max(Some(period));
        let span = match history.holding(period) {
            Some(span) => span,
            None => {
                self.has_grown = true;
                history.look_up(period, table);
                history.holding(period)?
            }
        };
        Some(span.rates.as_ref()?.cost(tokens))
    }

    /// With the table at hand, it first looks a week ahead for the models that are in use.
    pub fn save(mut self, archive: &Path, now: Timestamp) {
        let Some(program) = self.program.filter(|_| self.has_grown) else { return };
        let now = period_of(now);
        self.models.sort_by_key(|history| Reverse(history.used));
        let latest = self.models.iter_mut().take(MODELS_IN_USE);
        for history in latest.filter(|history| history.used > Some(now - PERIODS_IN_A_WEEK)) {
            for period in now..now + PERIODS_IN_A_WEEK {
                if history.holding(period).is_none() {
                    history.look_up(period, &Table::Bundled);
                }
            }
        }
        if let Ok(models) = serde_json::value::to_raw_value(&self.models) {
            sidecar::write(archive, SUFFIX, &Saved { seal: program.and(models.get()), models });
        }
    }
}

/// They show which models were used, and when.
pub(crate) fn forget_rates(archive: &Path) -> anyhow::Result<()> {
    let path = sidecar::path(archive, SUFFIX);
    match std::fs::remove_file(&path) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            anyhow::bail!("{}: {error}; remove it yourself", path.display())
        }
        _ => Ok(()),
    }
}

impl History {
    /// The span that holds the period, or else the last before it.
    fn latest(&self, period: i64) -> Option<&Span> {
        self.spans.range(..=period).next_back().map(|(_, span)| span)
    }

    fn holding(&self, period: i64) -> Option<&Span> {
        self.latest(period).filter(|span| period <= span.last)
    }

    /// For a period that no span holds.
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

/// Differs from one build to the next.
fn this_program() -> Option<Digest> {
    let file = std::env::current_exe().ok()?.metadata().ok()?;
    let numbers = [file.size().cast_signed(), file.mtime(), file.mtime_nsec()];
    Some(numbers.into_iter().fold(Digest::of(env!("CARGO_PKG_VERSION")), Digest::and_number))
}

fn period_of(at: Timestamp) -> i64 {
    at.as_second().div_euclid(PERIOD_SECONDS)
}
