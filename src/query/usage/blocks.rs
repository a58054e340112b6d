//! The five-hour blocks in which Claude's plans meter use.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::Totals;
use super::totals::serialize_cost;
use crate::model::serialize_time;
use crate::store::{Result, Store};

pub(super) const AGENT: &str = "claude";
const LENGTH: SignedDuration = SignedDuration::from_hours(5);

/// A rate is taken over at least this long, so that a block's first response does not project a fortune.
const MIN_ELAPSED: SignedDuration = SignedDuration::from_mins(10);

/// When each block began. All of the archive counts, whatever a report leaves out, since a plan covers it all.
#[derive(Default)]
pub(super) struct Blocks(Vec<Timestamp>);

/// The block that is still open, and how fast it is being used.
#[derive(Serialize)]
pub(crate) struct CurrentBlock {
    #[serde(serialize_with = "serialize_time")]
    pub started_at: Timestamp,
    #[serde(serialize_with = "serialize_time")]
    pub ends_at: Timestamp,
    pub tokens_per_minute: u64,
    #[serde(serialize_with = "serialize_cost")]
    pub usd_per_hour: Option<f64>,
    /// What the block will have cost at its end, if the rate holds.
    #[serde(serialize_with = "serialize_cost")]
    pub projected_cost_usd: Option<f64>,
}

impl Blocks {
    /// A block begins with the hour of the first response that no earlier block covers.
    pub fn read(store: &Store) -> Result<Self> {
        let mut hours = store.hours_in_use(AGENT)?;
        hours.dedup_by(|hour, start| hour.duration_since(*start) < LENGTH);
        Ok(Self(hours))
    }

    /// The start of the block that covers this time.
    pub fn containing(&self, at: Timestamp) -> Option<Timestamp> {
        let start = *self.0[..self.0.partition_point(|start| *start <= at)].last()?;
        (at.duration_since(start) < LENGTH).then_some(start)
    }
}

impl CurrentBlock {
    /// `used` is what has been used in the block, from the response at `first_at` until `now`.
    pub(super) fn new(started_at: Timestamp, first_at: Timestamp, used: Totals, now: Timestamp) -> Option<Self> {
        let ends_at = started_at.checked_add(LENGTH).ok()?;
        let hours = |span: SignedDuration| span.as_secs_f64() / 3600.0;
        let (elapsed, left) =
            (hours(now.duration_since(first_at).max(MIN_ELAPSED)), hours(ends_at.duration_since(now)));
        Some(Self {
            started_at,
            ends_at,
            tokens_per_minute: (used.total_tokens as f64 / elapsed / 60.0).round() as u64,
            usd_per_hour: used.cost_usd.map(|usd| usd / elapsed),
            projected_cost_usd: used.cost_usd.map(|usd| usd + usd / elapsed * left),
        })
    }
}
