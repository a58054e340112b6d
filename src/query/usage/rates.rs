//! What one model charges at one time.

use serde::{Deserialize, Serialize};

use super::settings::OwnPrices;
use crate::model::Tokens;

/// Fresh input, cache reads, five-minute cache writes, one-hour cache writes, and output.
pub(super) type Amounts = [f64; 5];

const MILLION: f64 = 1e6;

/// A context size far above any model's last threshold.
const LARGEST_CONTEXT: u32 = 1 << 26;

/// A model's rates by context size. A response is charged entirely at the highest step that its context reaches.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Rates {
    steps: Vec<Step>,
    /// These are the standard rates, in place of the unknown ones of a more costly tier.
    pub is_lower_bound: bool,
}

/// The rates for one range of context sizes, in US dollars.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Step {
    /// The smallest context to which the step applies.
    from: u32,
    per_response: f64,
    per_million: Amounts,
}

impl Rates {
    pub fn own(prices: &OwnPrices) -> Self {
        let write = prices.cache_write.unwrap_or(prices.input);
        let (read, hour) = (prices.cache_read.unwrap_or(prices.input), prices.cache_write_1h.unwrap_or(write));
        let per_million = [prices.input, read, write, hour, prices.output].map(|price| price.0);
        Self { steps: vec![Step { from: 1, per_response: 0.0, per_million }], is_lower_bound: false }
    }

    /// Infers rates from sample prices, bisecting to find each threshold. The table prices whole responses and
    /// does not expose its rates.
    pub fn infer(price: impl Fn(Amounts) -> Option<f64>) -> Option<Self> {
        let (mut step, last) = (Step::at(1, &price)?, Step::at(LARGEST_CONTEXT, &price)?);
        let mut steps = vec![step];
        while !step.has_same_rates(&last) {
            let (mut within, mut next) = (step.from, last);
            while next.from - within > 1 {
                match Step::at(within.midpoint(next.from), &price)? {
                    middle if middle.has_same_rates(&step) => within = middle.from,
                    middle => next = middle,
                }
            }
            step = next;
            steps.push(step);
        }
        Some(Self { steps, is_lower_bound: false })
    }

    /// Whether these rates reproduce `price`. Checking is much faster than inferring.
    pub fn reproduce(&self, price: impl Fn(Amounts) -> Option<f64>) -> bool {
        let edges = self.steps.iter().flat_map(|step| [step.from - 1, step.from]).chain([LARGEST_CONTEXT]);
        edges.map(f64::from).all(|context| {
            // Sixteenths add up exactly in floating point, and unequal shares reveal swapped rates.
            let amounts = [8.0, 4.0, 3.0, 1.0, 7.0].map(|share| context * share / 16.0);
            price(amounts).is_some_and(|price| is_close(price, self.cost_of(amounts)))
        })
    }

    /// The first step alone. A sum of many responses would otherwise be charged as one very long request.
    pub fn for_short_context(&self) -> Self {
        Self { steps: self.steps.iter().take(1).copied().collect(), ..*self }
    }

    pub fn cost(&self, tokens: &Tokens) -> f64 {
        self.cost_of(amounts(tokens))
    }

    /// What each class of a response's tokens costs, in dollars.
    pub fn cost_by_class(&self, tokens: &Tokens) -> Amounts {
        let amounts = amounts(tokens);
        let rates = self.step_for(amounts).map_or([0.0; 5], |step| step.per_million);
        std::array::from_fn(|class| amounts[class] * rates[class] / MILLION)
    }

    fn step_for(&self, amounts: Amounts) -> Option<&Step> {
        let context = amounts[..4].iter().sum::<f64>().max(1.0);
        self.steps.iter().rfind(|step| f64::from(step.from) <= context)
    }

    fn cost_of(&self, amounts: Amounts) -> f64 {
        self.step_for(amounts).map_or(0.0, |step| {
            let tokens = amounts.iter().zip(step.per_million).map(|(amount, rate)| amount * rate);
            step.per_response + tokens.sum::<f64>() / MILLION
        })
    }
}

impl Step {
    fn at(context: u32, price: impl Fn(Amounts) -> Option<f64>) -> Option<Self> {
        let (size, per_response) = (f64::from(context), price([0.0; 5])?);
        let mut per_million = [0.0; 5];
        for (class, rate) in per_million[..4].iter_mut().enumerate() {
            let only_this_class = std::array::from_fn(|part| if part == class { size } else { 0.0 });
            *rate = (price(only_this_class)? - per_response) / size * MILLION;
        }
        per_million[4] = price([size, 0.0, 0.0, 0.0, MILLION])? - price([size, 0.0, 0.0, 0.0, 0.0])?;
        Some(Self { from: context, per_response, per_million })
    }

    fn has_same_rates(&self, other: &Self) -> bool {
        self.per_million.into_iter().zip(other.per_million).all(|(one, other)| is_close(one, other))
    }
}

fn amounts(tokens: &Tokens) -> Amounts {
    let Tokens { input, output, cache_read, cache_write, cache_write_1h } = *tokens;
    let hour = cache_write_1h.min(cache_write).unwrap_or(0);
    let short = cache_write.map(|all| all - hour);
    [input, cache_read, short, Some(hour), output].map(|count| count.map_or(0.0, f64::from))
}

fn is_close(one: f64, other: f64) -> bool {
    (one - other).abs() <= 1e-9 * one.max(other) + 1e-12
}
