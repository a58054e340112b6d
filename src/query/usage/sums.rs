//! Each session's costs, added up by quarter of an hour and saved beside the archive, so that a report prices only the
//! sessions that have changed. Every time zone's days and hours begin on a quarter.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{PricedResponse, Rebuild, Totals};
use crate::model::Digest;
use crate::query::{Origin, SessionCache};
use crate::store::{Filter, Response, Result, SessionId, Store};
use crate::sys::sidecar;

pub(super) const SUFFIX: &str = ".costs";

const QUARTER_SECONDS: i64 = 15 * 60;

/// The file is written again once it lacks this many responses of quiet sessions. Fewer take a millisecond to price.
const SAVE_AFTER_RESPONSES: u64 = 1000;

/// A session that had a response more recently is likely to change again, and is no reason to write the file.
const QUIET: SignedDuration = SignedDuration::from_hours(1);

pub(crate) struct CostSums {
    sessions: SessionCache<Vec<PricedResponse>>,
    loading: Once,
    unsaved_responses: AtomicU64,
}

#[derive(Serialize, Deserialize)]
struct SavedSums<'a> {
    origin: Option<Origin>,
    sessions: Vec<(SessionId, Vec<SavedSum<'a>>)>,
}

#[derive(Serialize, Deserialize)]
struct SavedSum<'a> {
    first_at: Option<i64>,
    model: Option<Cow<'a, str>>,
    totals: Totals,
    rebuild: Option<Rebuild>,
}

impl Default for CostSums {
    fn default() -> Self {
        Self { sessions: SessionCache::default(), loading: Once::new(), unsaved_responses: AtomicU64::new(0) }
    }
}

impl CostSums {
    /// Loads the file at first use, and drops what is out of date. `prices` is the version of the prices.
    pub(super) fn refresh(&self, store: &Store, prices: Digest) -> Result<()> {
        self.loading.call_once(|| _ = self.load(store));
        self.sessions.refresh(store, prices)
    }

    /// A file that is absent, damaged or of another version's layout is ignored.
    fn load(&self, store: &Store) -> Option<()> {
        let file = std::fs::read(sidecar::path(store.path(), SUFFIX)).ok()?;
        let (checksum, bytes): (Digest, &[u8]) = postcard::from_bytes(&file).ok()?;
        let SavedSums { origin, sessions } =
            postcard::from_bytes(bytes).ok().filter(|_| checksum == Digest::of(bytes))?;
        let sessions = sessions.into_iter().map(|(id, sums)| (id, sums.into_iter().map(Into::into).collect()));
        self.sessions.replace(origin, sessions);
        Some(())
    }

    pub(super) fn clear(&self) {
        self.sessions.replace(None, std::iter::empty());
    }

    /// Writes the file, if it lacks enough to be worth that.
    pub(super) fn save(&self, store: &Store) -> anyhow::Result<()> {
        if self.unsaved_responses.load(Ordering::Relaxed) < SAVE_AFTER_RESPONSES {
            return Ok(());
        }
        self.unsaved_responses.store(0, Ordering::Relaxed);
        let (origin, mut sessions) = self.sessions.contents();
        // The journal does not say that a session was forgotten.
        let stored: HashSet<_> = store.session_labels(&Filter::default(), None)?.iter().map(|it| it.row).collect();
        sessions.retain(|(id, _)| stored.contains(id));
        let sessions = sessions.iter().map(|(id, sums)| (*id, sums.iter().map(Into::into).collect())).collect();
        let bytes = postcard::to_stdvec(&SavedSums { origin, sessions })?;
        let file = postcard::to_stdvec(&(Digest::of(&bytes), &bytes))?;
        sidecar::write_bytes(store.path(), SUFFIX, &file);
        Ok(())
    }

    pub(super) fn get_or(
        &self,
        store: &Store,
        prices: Digest,
        session: SessionId,
        price: impl FnOnce() -> Result<Vec<PricedResponse>>,
    ) -> Result<Arc<Vec<PricedResponse>>> {
        self.sessions.get_or(store, prices, session, || {
            let responses = price()?;
            if responses.last().is_some_and(|last| last.response.at < Some(Timestamp::now() - QUIET)) {
                self.unsaved_responses.fetch_add(responses.len() as u64, Ordering::Relaxed);
            }
            Ok(added_by_quarter(responses))
        })
    }
}

/// Whether one of the sums may have responses on both sides of `bound`.
pub(super) fn may_straddle(sums: &[PricedResponse], bound: Timestamp) -> bool {
    let is_on_quarter = bound.as_second() % QUARTER_SECONDS == 0 && bound.subsec_nanosecond() == 0;
    !is_on_quarter && sums.iter().any(|sum| sum.response.at.map(quarter_of) == Some(quarter_of(bound)))
}

fn quarter_of(at: Timestamp) -> i64 {
    at.as_second().div_euclid(QUARTER_SECONDS)
}

/// A report counts rebuilds one by one, and names the models whose cost is in doubt, so those stay apart.
fn added_by_quarter(responses: Vec<PricedResponse>) -> Vec<PricedResponse> {
    let (mut sums, mut last_quarter, mut quarter_start) = (Vec::<PricedResponse>::new(), None, 0);
    let basis = |totals: &Totals| {
        (totals.unpriced_tokens > 0, totals.recorded_cost_usd.is_some(), totals.underpriced_responses > 0)
    };
    for priced in responses {
        let quarter = priced.response.at.map(quarter_of);
        if std::mem::replace(&mut last_quarter, quarter) != quarter {
            quarter_start = sums.len();
        }
        let alike = sums[quarter_start..].iter_mut().rfind(|sum| {
            sum.rebuild.or(priced.rebuild).is_none()
                && sum.response.model == priced.response.model
                && basis(&sum.totals) == basis(&priced.totals)
        });
        match alike {
            Some(sum) => sum.totals += priced.totals,
            None => sums.push(priced),
        }
    }
    sums.shrink_to_fit();
    sums
}

impl<'a> From<&'a PricedResponse> for SavedSum<'a> {
    fn from(PricedResponse { response, totals, rebuild, .. }: &'a PricedResponse) -> Self {
        let (first_at, model) = (response.at.map(|at| at.as_millisecond()), response.model.as_deref().map(Cow::from));
        Self { first_at, model, totals: *totals, rebuild: *rebuild }
    }
}

impl From<SavedSum<'_>> for PricedResponse {
    fn from(SavedSum { first_at, model, totals, rebuild }: SavedSum) -> Self {
        let at = first_at.and_then(|at| Timestamp::from_millisecond(at).ok());
        let response = Response { at, model: model.map(Cow::into_owned), ..Response::default() };
        Self { response, totals, rebuild, context_tokens: None, context_usd: None }
    }
}
