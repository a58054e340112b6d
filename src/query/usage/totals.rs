//! Sums of token counts and costs. A count that no response recorded stays `None`.

use std::cmp::Ordering;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize, Serializer};

use super::Rebuild;
use super::prices::{Basis, Cost};
use crate::model::Tokens;
use crate::model::text::dollars;
use crate::store::Response;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub responses: u64,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub total_tokens: u64,
    /// The cost of the tokens that have a price. `None` if none has.
    #[serde(serialize_with = "serialize_cost")]
    pub cost_usd: Option<f64>,
    pub unpriced_tokens: u64,
    /// Responses whose final count was never written, so that their output is a lower bound.
    pub partial_responses: u64,
    /// The part of `cost_usd` that agents recorded themselves, for models that have no price.
    #[serde(serialize_with = "serialize_cost")]
    pub recorded_cost_usd: Option<f64>,
    /// Responses of a more costly service tier that are priced at standard rates, so that their cost is a lower bound.
    pub underpriced_responses: u64,
    /// Input that had been cached, and was paid for again.
    pub cache_rebuild_tokens: u64,
    /// The part of `cost_usd` that those tokens cost.
    #[serde(serialize_with = "serialize_cost")]
    pub cache_rebuild_usd: Option<f64>,
}

impl Totals {
    pub(super) fn of(response: &Response, cost: Option<Cost>, rebuild: Option<Rebuild>) -> Self {
        let Tokens { input, output, cache_read, cache_write, .. } = response.tokens;
        let parts = [input, output, cache_read, cache_write].map(|count| count.map(u64::from));
        let [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens] = parts;
        let total_tokens = parts.into_iter().flatten().sum();
        let cost = cost.filter(|cost| total_tokens > 0 || response.is_sum && cost.basis == Basis::Recorded);
        Self {
            responses: 1,
            input_tokens,
            output_tokens,
            cache_read_tokens,
            cache_write_tokens,
            total_tokens,
            cost_usd: cost.map(|cost| cost.usd),
            unpriced_tokens: if cost.is_none() { total_tokens } else { 0 },
            partial_responses: response.partial.into(),
            recorded_cost_usd: cost.filter(|cost| cost.basis == Basis::Recorded).map(|cost| cost.usd),
            underpriced_responses: cost.is_some_and(|cost| cost.basis == Basis::LowerBound).into(),
            cache_rebuild_tokens: rebuild.map_or(0, |rebuild| rebuild.tokens),
            cache_rebuild_usd: rebuild.map_or(cost.map(|_| 0.0), |rebuild| rebuild.cost_usd),
        }
    }

    /// What the cost of one response rests on.
    pub fn basis(&self) -> Option<Basis> {
        self.cost_usd.map(|_| match self.recorded_cost_usd {
            Some(_) => Basis::Recorded,
            None if self.underpriced_responses > 0 => Basis::LowerBound,
            None => Basis::Rates,
        })
    }

    /// The cost for people: "$1.28", "≥$1.28" if some of it is unknown, "unpriced" if all is, or "-" without tokens.
    pub fn cost_text(&self) -> String {
        match self.cost_usd {
            None if self.unpriced_tokens > 0 => "unpriced".to_owned(),
            None => "-".to_owned(),
            Some(usd) if self.unpriced_tokens > 0 || self.underpriced_responses > 0 => {
                format!("≥{}", dollars((usd * 100.0).round() / 100.0))
            }
            Some(usd) => dollars(usd),
        }
    }

    /// Compares by cost, and then by tokens.
    pub(super) fn cmp_by_cost(&self, other: &Self) -> Ordering {
        // Equal costs may differ in their last bits, by the order in which they were added.
        let cost = |totals: &Self| (totals.cost_usd.unwrap_or(0.0) * 1e9).round();
        cost(self).total_cmp(&cost(other)).then(self.total_tokens.cmp(&other.total_tokens))
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.responses += other.responses;
        add(&mut self.input_tokens, other.input_tokens);
        add(&mut self.output_tokens, other.output_tokens);
        add(&mut self.cache_read_tokens, other.cache_read_tokens);
        add(&mut self.cache_write_tokens, other.cache_write_tokens);
        self.total_tokens += other.total_tokens;
        add(&mut self.cost_usd, other.cost_usd);
        self.unpriced_tokens += other.unpriced_tokens;
        self.partial_responses += other.partial_responses;
        add(&mut self.recorded_cost_usd, other.recorded_cost_usd);
        self.underpriced_responses += other.underpriced_responses;
        self.cache_rebuild_tokens += other.cache_rebuild_tokens;
        add(&mut self.cache_rebuild_usd, other.cache_rebuild_usd);
    }
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

/// Adds to a sum that is `None` until a part is known.
pub(super) fn add<T: Add<Output = T>>(sum: &mut Option<T>, more: Option<T>) {
    *sum = sum.take().into_iter().chain(more).reduce(Add::add);
}

/// Rounds to nine decimals, to hide floating-point error in sums. A binary cache keeps the exact figure.
pub(crate) fn serialize_cost<S: Serializer>(cost: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    cost.map(|cost| if serializer.is_human_readable() { (cost * 1e9).round() / 1e9 } else { cost })
        .serialize(serializer)
}
