//! The rates that have been looked up, kept beside the archive, because decoding the table takes
//! twice as long as all else in a report.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::rates::Rates;
use super::table::{Model, Table};
use crate::sidecar;

const SUFFIX: &str = ".rates.json";

/// Prices change at midnight UTC, or with the time of day, and then on the half hour.
const PERIOD_SECONDS: i64 = 30 * 60;
const PERIODS_IN_A_WEEK: i64 = 7 * 48;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Memo {
    /// `None` for one that is not to be saved.
    program: Option<Program>,
    models: Vec<History>,
    #[serde(skip)]
    has_grown: bool,
}

/// The table is part of the program, so another build may have other prices.
#[derive(PartialEq, Serialize, Deserialize)]
struct Program {
    version: String,
    size: u64,
    modified: SystemTime,
}

#[derive(Serialize, Deserialize)]
struct History {
    model: Model,
    /// By their first period.
    spans: BTreeMap<i64, Span>,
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
        let program = Program::running();
        let saved = sidecar::read(archive, SUFFIX).filter(|saved: &Self| saved.program == program);
        saved.unwrap_or_else(|| Self { program, ..Self::default() })
    }

    pub fn entry(&mut self, model: Model) -> Entry {
        Entry(self.models.iter().position(|known| known.model == model).unwrap_or_else(|| {
            self.models.push(History { model, spans: BTreeMap::new() });
            self.models.len() - 1
        }))
    }

    pub fn rates(&mut self, Entry(model): Entry, at: Timestamp, table: &Table) -> Option<&Rates> {
        let (history, period) = (&mut self.models[model], period_of(at));
        self.has_grown |= history.look_up(period, table);
        history.latest(period)?.rates.as_ref()
    }

    /// With the table at hand, it first looks a week ahead for the models that are in use.
    pub fn save(mut self, archive: &Path, now: Timestamp) {
        if !self.has_grown || self.program.is_none() {
            return;
        }
        let now = period_of(now);
        let is_in_use =
            |history: &&mut History| history.latest(now).is_some_and(|span| span.last > now - PERIODS_IN_A_WEEK);
        for history in self.models.iter_mut().filter(is_in_use) {
            for period in now..now + PERIODS_IN_A_WEEK {
                history.look_up(period, &Table::Bundled);
            }
        }
        sidecar::write(archive, SUFFIX, &self);
    }
}

impl History {
    /// The span that holds the period, or else the last before it.
    fn latest(&self, period: i64) -> Option<&Span> {
        self.spans.range(..=period).next_back().map(|(_, span)| span)
    }

    /// Returns whether the period was new.
    fn look_up(&mut self, period: i64, table: &Table) -> bool {
        let before = self.spans.range_mut(..=period).next_back().map(|(_, span)| span);
        if before.as_ref().is_some_and(|span| period <= span.last) {
            return false;
        }
        let at = Timestamp::from_second(period * PERIOD_SECONDS).unwrap_or_default();
        let rates = table.rates(&self.model, at, before.as_ref().and_then(|span| span.rates.as_ref()));
        match before.filter(|span| span.last + 1 == period && span.rates == rates) {
            Some(span) => span.last = period,
            None => drop(self.spans.insert(period, Span { last: period, rates })),
        }
        true
    }
}

impl Program {
    fn running() -> Option<Self> {
        let file = std::env::current_exe().ok()?.metadata().ok()?;
        Some(Self { version: env!("CARGO_PKG_VERSION").to_owned(), size: file.len(), modified: file.modified().ok()? })
    }
}

fn period_of(at: Timestamp) -> i64 {
    at.as_second().div_euclid(PERIOD_SECONDS)
}
