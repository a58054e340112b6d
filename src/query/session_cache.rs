//! Remembers something of each session until that session changes, for a process that answers many requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::model::Digest;
use crate::store::{Result, SessionId, Store};

pub(crate) struct SessionCache<T>(Mutex<State<T>>);

struct State<T> {
    /// The last journal entry that was checked.
    seen: i64,
    /// The version of the prices, if the values have costs.
    prices: Digest,
    values: HashMap<SessionId, Arc<T>>,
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
        Self(Mutex::new(State { seen: 0, prices: Digest::default(), values: HashMap::new() }))
    }
}

impl<T> SessionCache<T> {
    /// Drops what is out of date. Call it outside a snapshot, before the values are used.
    pub fn refresh(&self, store: &Store, prices: Digest) -> Result<()> {
        let mut state = self.lock();
        let last = store.last_seq()?;
        // The journal goes back if another archive was put in this one's place.
        if last < state.seen || prices != state.prices {
            state.values.clear();
        } else if last > state.seen && !state.values.is_empty() {
            for session in store.sessions_changed_after(state.seen)? {
                // What is kept of a session may cover its subagents.
                store.lineage(session, None)?.iter().for_each(|row| drop(state.values.remove(row)));
            }
        }
        (state.seen, state.prices) = (last, prices);
        Ok(())
    }

    /// Takes values that hold every change up to the journal entry `seen`.
    pub fn replace(&self, seen: i64, prices: Digest, values: impl Iterator<Item = (SessionId, T)>) {
        *self.lock() = State { seen, prices, values: values.map(|(id, value)| (id, Arc::new(value))).collect() };
    }

    /// The last journal entry that was checked, and all values.
    pub fn contents(&self) -> (i64, Vec<(SessionId, Arc<T>)>) {
        let state = self.lock();
        (state.seen, state.values.iter().map(|(id, value)| (*id, value.clone())).collect())
    }

    pub fn get(&self, session: SessionId) -> Option<Arc<T>> {
        self.lock().values.get(&session).cloned()
    }

    pub fn get_or(&self, store: &Store, session: SessionId, compute: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        if let Some(value) = self.get(session) {
            return Ok(value);
        }
        let (seq, value) = store.snapshot(|| Result::Ok((store.last_seq()?, Arc::new(compute()?))))?;
        let mut state = self.lock();
        // Another thread may have checked the journal beyond the state that the value was computed from.
        if seq >= state.seen {
            state.values.insert(session, value.clone());
        }
        Ok(value)
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
