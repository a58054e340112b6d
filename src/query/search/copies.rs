//! Tells whether a step that a fork marks as a copy is the only one of its text.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use crate::model::Digest;
use crate::store::{Ownership, Passage, Result, SessionId, Store};

#[derive(Default)]
pub(super) struct Copies {
    /// For each fork, the texts of its source, which has none if it is not stored.
    sources: HashMap<SessionId, HashSet<Digest>>,
    /// Two forks may have copied the same source, and some do not name it.
    seen: HashSet<Digest>,
}

impl Copies {
    /// Whether the passage is a copy of a step that is reported in its own right.
    pub fn is_repeat(&mut self, store: &Store, passage: &Passage) -> Result<bool> {
        let text = Digest::of(passage.text.as_deref().unwrap_or_default());
        if passage.ownership != Ownership::DeclaredCopy {
            self.seen.insert(text);
            return Ok(false);
        }
        let source = match self.sources.entry(passage.session) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(store.texts_of_source(passage.session)?.into_iter().collect()),
        };
        Ok(source.contains(&text) || !self.seen.insert(text))
    }
}
