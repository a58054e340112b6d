//! Finds the responses that paid again for a context that had been cached.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::prices::Cost;
use super::totals::serialize_cost;
use crate::model::Tokens;
use crate::store::Response;

/// A smaller loss costs a few cents at most, and providers that cache by themselves often skip so little.
const MIN_TOKENS: u64 = 5000;

/// How long providers keep an unused cache, unless the hour was paid for.
const SHORT_LIFE: SignedDuration = SignedDuration::from_mins(5);
const LONG_LIFE: SignedDuration = SignedDuration::from_hours(1);

/// A compaction's own request is logged at most this long before its summary.
const SUMMARY_DELAY: SignedDuration = SignedDuration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum RebuildCause {
    /// The session rested for longer than the cache lives.
    Pause,
    ModelChange,
    Unknown,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Rebuild {
    pub cause: RebuildCause,
    /// The time since the response before.
    pub pause_seconds: Option<i64>,
    pub tokens: u64,
    #[serde(serialize_with = "serialize_cost")]
    pub cost_usd: Option<f64>,
}

/// Follows what the provider should have in its cache through one session's responses.
pub(super) struct PromptCache<'a> {
    compactions: &'a [Timestamp],
    previous: Option<&'a Response>,
    life: SignedDuration,
    /// The provider reports its writes. Others cache by themselves, and charge a miss as plain input.
    has_writes: bool,
    has_reads: bool,
}

impl<'a> PromptCache<'a> {
    pub fn new(compactions: &'a [Timestamp]) -> Self {
        Self { compactions, previous: None, life: SHORT_LIFE, has_writes: false, has_reads: false }
    }

    /// Takes in the session's next response, and returns the rebuild that it paid for, if any.
    pub fn add(&mut self, response: &'a Response, cost: Option<Cost>) -> Option<Rebuild> {
        if self.is_side_request(response) {
            return None;
        }
        let rebuild = self.previous.replace(response).and_then(|previous| self.rebuild(previous, response, cost));
        let Tokens { cache_read, cache_write, cache_write_1h, .. } = response.tokens;
        if count(cache_write) > 0 {
            self.life = if count(cache_write_1h) > 0 { LONG_LIFE } else { SHORT_LIFE };
            self.has_writes = true;
        }
        self.has_reads |= count(cache_read) > 0;
        rebuild
    }

    /// Whether this is a request such as that for a title, which leaves the conversation's cache as it is. A sum
    /// counts as one, since it shows neither the cache nor the size of the context.
    pub fn is_side_request(&self, response: &Response) -> bool {
        let (tokens, size) = (response.tokens, response.tokens.context());
        let is_uncached = self.has_writes && size == count(tokens.input);
        size == 0
            || response.is_sum
            || self.previous.is_some_and(|previous| {
                previous.model != response.model
                    && (is_uncached || size < previous.tokens.context() / 2)
                    && !self.was_compacted(previous, response)
            })
    }

    fn rebuild(&self, previous: &Response, response: &Response, cost: Option<Cost>) -> Option<Rebuild> {
        let (before, now) = (previous.tokens, response.tokens);
        let by_class = cost.and_then(|cost| cost.by_class);
        let (cached, paid, paid_usd) = if count(now.cache_write) > 0 {
            let cached = count(before.cache_read) + count(before.cache_write);
            (cached, count(now.cache_write), by_class.map(|[_, _, short, long, _]| short + long))
        } else if self.has_reads && !self.has_writes {
            (before.context(), count(now.input), by_class.map(|[input, ..]| input))
        } else {
            return None;
        };
        let read = u64::from(now.cache_read?);
        let tokens = cached.saturating_sub(read).min(paid);
        // A context of under half the size is another conversation, as after a rewind.
        let is_rebuild = tokens >= MIN_TOKENS && read < cached / 2 && now.context() >= cached / 2;
        if !is_rebuild || self.was_compacted(previous, response) {
            return None;
        }
        let pause = response.at.zip(previous.at).map(|(now, before)| now.duration_since(before));
        let cause = if response.model != previous.model {
            RebuildCause::ModelChange
        } else if pause > Some(self.life) {
            RebuildCause::Pause
        } else {
            RebuildCause::Unknown
        };
        let cost_usd = paid_usd.map(|usd| usd * tokens as f64 / paid as f64);
        Some(Rebuild { cause, pause_seconds: pause.map(|pause| pause.as_secs()), tokens, cost_usd })
    }

    fn was_compacted(&self, previous: &Response, response: &Response) -> bool {
        let next = self.compactions.get(self.compactions.partition_point(|at| Some(*at) < previous.at));
        next.zip(response.at).is_some_and(|(compacted, at)| compacted.duration_since(at) <= SUMMARY_DELAY)
    }
}

fn count(tokens: Option<u32>) -> u64 {
    tokens.map_or(0, u64::from)
}
