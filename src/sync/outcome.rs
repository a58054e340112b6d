//! What a worker has found, on its way to the writer.

use jiff::Timestamp;

use super::reading::Slice;
use crate::model::{Digest, Part};
use crate::store::{FileState, OriginalId};

/// What a file was like when it was opened.
#[derive(Clone, Copy, Default)]
pub(super) struct Seen {
    pub stamp: Option<Digest>,
    pub inode: Option<Digest>,
    pub written_at: Option<Timestamp>,
}

impl Seen {
    /// A sighting of this file, of which nothing has been stored.
    pub fn sighting(&self) -> FileState {
        FileState { on_disk: true, inode: self.inode, stamp: self.stamp, ..FileState::default() }
    }
}

pub(super) enum Outcome {
    Unchanged,
    Gone,
    /// It has changed, but is still the file of a session that is kept out.
    StillRefused(Seen),
    /// With a stamp if reading the same bytes again would only fail again.
    Failed {
        reason: String,
        stamp: Option<Digest>,
    },
    /// It holds nothing that this original lacks.
    Within {
        original: Option<OriginalId>,
        matched_bytes: u64,
        is_whole: bool,
        seen: Seen,
    },
    Read {
        slice: Box<Slice>,
        pass: Pass,
    },
    Parts {
        changed: Vec<Part>,
        gone: Vec<String>,
        stamp: Digest,
    },
}

/// What all slices of one reading have in common.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    /// `None` for a new version of the file.
    pub original: Option<OriginalId>,
    /// A file at a new path that differs from one at another, and is shorter.
    pub is_lesser_copy: bool,
    pub seen: Seen,
}
