//! Bounded collections for a reader's saved state.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::model::{Call, Digest, Key};

/// The most recently pushed items, oldest first.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Recent<T>(VecDeque<T>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Recent<T> {
    const LIMIT: usize = 256;

    pub fn push(&mut self, item: T) {
        if self.0.len() == Self::LIMIT {
            self.0.pop_front();
        }
        self.0.push_back(item);
    }

    /// Whether older items may have been dropped.
    pub fn is_full(&self) -> bool {
        self.0.len() == Self::LIMIT
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.0.iter()
    }

    /// Removes and returns the oldest item that matches.
    pub fn take(&mut self, matches: impl FnMut(&T) -> bool) -> Option<T> {
        self.0.remove(self.0.iter().position(matches)?)
    }

    pub fn retain(&mut self, keep: impl FnMut(&T) -> bool) {
        self.0.retain(keep);
    }
}

/// The calls that await a result, for formats in which a call's id may be used again.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct OpenCalls(Recent<(Digest, Key)>);

impl OpenCalls {
    pub fn open(&mut self, call: &Call) {
        let id = Digest::of(call.call_id.as_ref().unwrap_or(&call.name));
        self.0.retain(|&(open, key)| call.call_id.is_none() || open != id || key == call.key);
        self.0.push((id, call.key));
    }

    /// Returns the key of the call that a result belongs to. Calls without an id are matched by name,
    /// in order.
    pub fn close(&mut self, id_or_name: &str) -> Key {
        let id = Digest::of(id_or_name);
        let found = self.0.take(|&(open, _)| open == id);
        found.map_or_else(|| Key::local(&["stray result", id_or_name]), |(_, key)| key)
    }
}
