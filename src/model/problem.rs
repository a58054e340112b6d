//! What can be wrong with a line.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::Digest;

/// The lines of a stretch of a file that gave no rows. All are counted, and the first few located.
#[derive(Debug, Default)]
pub(crate) struct Problems {
    pub damaged: u64,
    pub unknown: u64,
    pub located: Vec<Problem>,
}

impl Problems {
    /// Of each kind, in one file.
    pub const MAX_LOCATED: u64 = 20;

    pub fn add(&mut self, kind: ProblemKind, line: u64, describe: impl FnOnce() -> (String, Digest)) {
        let count = if kind == ProblemKind::Damaged { &mut self.damaged } else { &mut self.unknown };
        *count += 1;
        if *count <= Self::MAX_LOCATED {
            let (detail, digest) = describe();
            self.located.push(Problem { kind, line, detail, digest });
        }
    }
}

/// A line that gave no rows. Its bytes are in the original all the same.
#[derive(Debug, PartialEq)]
pub(crate) struct Problem {
    pub kind: ProblemKind,
    /// Counted from 1.
    pub line: u64,
    pub detail: String,
    /// Of its text, to tell whether a later version of the file still has it.
    pub digest: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum ProblemKind {
    /// Not valid, or past a limit.
    Damaged,
    /// Valid, but of a type that the reader has never heard of.
    Unknown,
}
