//! Lines that could not be turned into records.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::Digest;

/// The lines in part of a file that gave no rows. All are counted, and the first few are kept with their location.
#[derive(Debug, Default)]
pub(crate) struct Problems {
    pub damaged: u64,
    pub unknown: u64,
    pub located: Vec<Problem>,
}

impl Problems {
    /// The most problems of each kind whose location is kept for one file.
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

/// A line that gave no rows. Its bytes are still stored in the original.
#[derive(Debug, PartialEq)]
pub(crate) struct Problem {
    pub kind: ProblemKind,
    /// The line number, counted from 1.
    pub line: u64,
    pub detail: String,
    /// A hash of the line, which shows whether a later version of the file still contains it.
    pub digest: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum ProblemKind {
    /// Not valid, or past a limit.
    Damaged,
    /// Valid, but of a type that the reader does not know.
    Unknown,
}
