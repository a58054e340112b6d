//! Keys that identify records. The hashes are stored and become event ids, so they must never change.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A 64-bit hash of several parts, which also depends on where each part ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Digest(pub u64);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::default().and(bytes)
    }

    pub fn and(self, bytes: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64_with_seed(bytes.as_ref(), self.0))
    }

    pub fn and_number(self, number: impl Into<Option<i64>>) -> Self {
        number.into().map_or_else(|| self.and([]), |number| self.and(number.to_le_bytes()))
    }

    pub fn and_digest(self, other: Self) -> Self {
        self.and(other.0.to_le_bytes())
    }
}

/// A record's identity. The first part names the kind of record, such as `"call"`.
///
/// Never build a key from an offset, a line number or an index that the agent reuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Key {
    /// The same in every session that holds a copy of the record, which is how forks are found.
    Global(Digest),
    /// Unique within its session.
    Local(Digest),
    /// May recur within a file: each occurrence is a separate record, and the store numbers them.
    /// No other record can refer to it.
    Content(Digest),
    /// A `Global` or `Local` key made from an id that the model's provider chose, and may use again. The first
    /// record with the id gets that plain key from the store. A later one, which has another time, gets its own.
    Reusable { id: Digest, is_global: bool, millis: Option<i64> },
}

impl Key {
    pub fn global(parts: &[&str]) -> Self {
        Self::Global(digest_of(parts))
    }

    pub fn local(parts: &[&str]) -> Self {
        Self::Local(digest_of(parts))
    }

    pub fn content(parts: &[&str]) -> Self {
        Self::Content(digest_of(parts))
    }

    /// Marks a key as made from a provider's id, for the record that began at `at`.
    pub fn reusable(self, at: Option<Timestamp>) -> Self {
        let millis = at.map(Timestamp::as_millisecond);
        match self.plain() {
            Self::Global(id) => Self::Reusable { id, is_global: true, millis },
            Self::Local(id) => Self::Reusable { id, is_global: false, millis },
            other => other,
        }
    }

    /// The key of the first record with this id.
    pub fn plain(self) -> Self {
        match self {
            Self::Reusable { id, is_global: true, .. } => Self::Global(id),
            Self::Reusable { id, .. } => Self::Local(id),
            other => other,
        }
    }

    /// The key of a record that reuses an earlier one's id.
    pub fn reused(self) -> Self {
        self.millis().map_or(self, |millis| self.part(&millis.to_string())).plain()
    }

    /// The time that tells this record from others with its id, if there can be any.
    pub fn millis(self) -> Option<i64> {
        if let Self::Reusable { millis, .. } = self { millis } else { None }
    }

    /// The key of something that belongs to this record, such as a response's reasoning.
    pub fn part(self, name: &str) -> Self {
        match self {
            Self::Global(digest) => Self::Global(digest.and(name)),
            Self::Local(digest) => Self::Local(digest.and(name)),
            Self::Content(digest) => Self::Content(digest.and(name)),
            Self::Reusable { id, is_global, millis } => Self::Reusable { id: id.and(name), is_global, millis },
        }
    }

    /// The key under which the archive keeps the record. `occurrence` counts from 1.
    pub fn stored(self, agent: &str, session: &str, occurrence: i64) -> StoredKey {
        StoredKey(match self {
            Self::Global(digest) | Self::Reusable { id: digest, is_global: true, .. } => digest.and(agent),
            Self::Local(digest) | Self::Reusable { id: digest, .. } => digest.and(agent).and(session),
            Self::Content(digest) => digest.and(agent).and(session).and_number(occurrence),
        })
    }
}

fn digest_of(parts: &[&str]) -> Digest {
    parts.iter().fold(Digest::default(), Digest::and)
}

/// A key that is unique in the archive, except that a fork's copy of a record shares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StoredKey(pub Digest);

impl fmt::Display for StoredKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0.0)
    }
}
