//! Lists the steps that may be hits, in batches, and does only the work that the next batch needs.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::Terms;
use crate::store::{IndexQuery, Result, SessionLength, StepFilter, StepId, Store};

/// How many matches are ranked together at first. Each later group is twice as large.
const FIRST_GROUP: usize = 2000;

/// The size of a batch. It is independent of the limit, so that raising the limit only appends hits.
const BATCH: usize = 128;

/// Steps with their relevance. They are of the filter's sessions, and may not pass the rest of it.
pub(super) type Batch = Vec<(StepId, f64)>;

pub(super) fn batches<'a>(
    store: &'a Store,
    terms: &Terms,
    filter: &StepFilter,
) -> Result<Box<dyn Iterator<Item = Result<Batch>> + 'a>> {
    let mut sessions = store.session_lengths(&filter.filter)?;
    sessions.retain(|length| filter.session.is_none_or(|only| only == length.session));
    let Some(all) = terms.all_in_index().filter(|_| !sessions.is_empty()) else {
        return Ok(Box::new(by_recency(store, sessions, filter.clone())));
    };
    let mut steps = latest_first(store, &store.matching_steps(&all)?, &sessions)?;
    let Some(adjacent) = terms.adjacent_in_index() else {
        return Ok(Box::new(by_relevance(store, all, steps)));
    };
    if steps.len() > FIRST_GROUP {
        let best = store.matching_steps(&adjacent)?;
        steps.sort_by_cached_key(|step| best.binary_search(step).is_err());
    }
    // The second part adds no match. It raises the relevance of those that have it.
    Ok(Box::new(by_relevance(store, IndexQuery::any([all, adjacent]), steps)))
}

/// Keeps the steps of these sessions, in the sessions' order.
fn latest_first(store: &Store, steps: &[StepId], sessions: &[SessionLength]) -> Result<Vec<StepId>> {
    let places: HashMap<_, _> = sessions.iter().enumerate().map(|(place, length)| (length.session, place)).collect();
    let runs = store.step_runs()?;
    let placed = runs.split(steps, |&step| step).filter_map(|(session, steps)| Some((places.get(&session)?, steps)));
    let mut stretches = Vec::from_iter(placed);
    stretches.sort_by_key(|&(place, steps)| (place, Reverse(steps[0])));
    Ok(stretches.into_iter().flat_map(|(_, steps)| steps.iter().rev().copied()).collect())
}

fn by_relevance(store: &Store, query: IndexQuery, steps: Vec<StepId>) -> impl Iterator<Item = Result<Batch>> {
    let count = steps.len();
    let groups = std::iter::successors(Some(0..FIRST_GROUP), |last| Some(last.end..last.end + 2 * last.len()));
    groups.take_while(move |group| group.start < count).flat_map(move |group| {
        match store.relevances(&query, &steps[group.start..group.end.min(count)]) {
            Ok(mut group) => {
                group.sort_unstable_by(|one, other| other.1.total_cmp(&one.1).then(other.0.cmp(&one.0)));
                group.chunks(BATCH).map(|batch| Ok(batch.to_vec())).collect()
            }
            Err(error) => vec![Err(error)],
        }
    })
}

/// Reads one session after another, until no unread one can have a later step than those in hand.
fn by_recency(
    store: &Store,
    mut unread: Vec<SessionLength>,
    filter: StepFilter,
) -> impl Iterator<Item = Result<Batch>> {
    unread.sort_by_key(|length| length.updated_at);
    let mut found = BinaryHeap::new();
    let mut next = move || {
        while let Some(length) = unread.pop_if(|length| found.peek().is_none_or(|&(at, _)| at <= length.updated_at)) {
            found.extend(store.step_times(length.session, &filter)?);
        }
        Ok(found.pop().map(|(_, step)| vec![(step, 0.0)]))
    };
    std::iter::from_fn(move || next().transpose())
}
