//! Keys for the entries of a document that have no id.

use std::collections::HashMap;

use crate::model::{Digest, Key};

/// Numbers repeated entries to make their keys unique. Other records can refer to these keys, unlike
/// to a `Key::Content`.
#[derive(Default)]
pub(crate) struct Occurrences(HashMap<Digest, i64>);

impl Occurrences {
    pub fn key(&mut self, entry: Digest) -> Key {
        Key::Local(self.digest(entry))
    }

    pub fn digest(&mut self, entry: Digest) -> Digest {
        let count = self.0.entry(entry).or_default();
        *count += 1;
        entry.and_number(*count)
    }
}
