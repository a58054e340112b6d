//! Remembers something of each session until that session changes, for a process that answers many requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::model::Digest;
use crate::store::{Mark, Result, SessionId, Store};

pub(crate) struct SessionCache<T>(Mutex<State<T>>);

struct State<T> {
    /// `None` before the first refresh.
    origin: Option<Origin>,
    values: HashMap<SessionId, Arc<T>>,
}

/// What the values were computed from.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Origin {
    archive: String,
    /// The values hold every change up to here.
    mark: Mark,
    /// The version of the prices, if the values have costs.
    prices: Digest,
}

/// How long a request may spend on sessions that a cache lacks. It runs from the first of them.
pub(crate) struct TimeLimit {
    limit: Duration,
    deadline: Option<Instant>,
}

impl TimeLimit {
    pub fn new(limit: Duration) -> Self {
        Self { limit, deadline: None }
    }

    /// Whether the session must be left for a later request.
    pub fn defers<T>(&mut self, cache: &SessionCache<T>, session: SessionId) -> bool {
        cache.get(session).is_none() && Instant::now() > *self.deadline.get_or_insert(Instant::now() + self.limit)
    }
}

impl<T> Default for SessionCache<T> {
    fn default() -> Self {
        Self(Mutex::new(State { origin: None, values: HashMap::new() }))
    }
}

impl<T> SessionCache<T> {
    /// Drops what is out of date. Call it outside a snapshot, before the values are used.
    pub fn refresh(&self, store: &Store, prices: Digest) -> Result<()> {
        let mut state = self.lock();
        let now = Origin { archive: store.id()?, mark: store.mark()?, prices };
        match state.origin.take().filter(|old| (&old.archive, old.prices) == (&now.archive, prices)) {
            // A backup may have been put in the archive's place.
            Some(old) if !state.values.is_empty() && store.journal_extends(&old.mark)? => {
                for session in store.sessions_changed_after(old.mark.seq)? {
                    // What is kept of a session may cover its subagents.
                    store.lineage(session, None)?.iter().for_each(|row| drop(state.values.remove(row)));
                }
            }
            _ => state.values.clear(),
        }
        state.origin = Some(now);
        Ok(())
    }

    /// Takes values that were saved. The next refresh checks them.
    pub fn replace(&self, origin: Option<Origin>, values: impl Iterator<Item = (SessionId, T)>) {
        *self.lock() = State { origin, values: values.map(|(id, value)| (id, Arc::new(value))).collect() };
    }

    pub fn contents(&self) -> (Option<Origin>, Vec<(SessionId, Arc<T>)>) {
        let state = self.lock();
        (state.origin.clone(), state.values.iter().map(|(id, value)| (*id, value.clone())).collect())
    }

    pub fn get(&self, session: SessionId) -> Option<Arc<T>> {
        self.lock().values.get(&session).cloned()
    }

    /// `prices` is the version that `compute` uses.
    pub fn get_or(
        &self,
        store: &Store,
        prices: Digest,
        session: SessionId,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        if let Some(value) = self.get(session) {
            return Ok(value);
        }
        let (seq, value) = store.snapshot(|| Result::Ok((store.last_seq()?, Arc::new(compute()?))))?;
        let mut state = self.lock();
        // Another thread may have refreshed the cache beyond what the value was computed from.
        if state.origin.as_ref().is_some_and(|origin| seq >= origin.mark.seq && prices == origin.prices) {
            state.values.insert(session, value.clone());
        }
        Ok(value)
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
