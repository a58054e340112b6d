//! The results that workers send to the writer.

use std::sync::Arc;

use jiff::Timestamp;

use super::container::Listing;
use super::slice_reader::Slice;
use crate::model::{Digest, Part};
use crate::store::{FileState, OriginalId};

/// A file's metadata at the time it was opened.
#[derive(Clone, Copy, Default)]
pub(super) struct FileStat {
    pub stamp: Option<Digest>,
    pub inode: Option<Digest>,
    pub written_at: Option<Timestamp>,
}

impl FileStat {
    /// The state of a file that is on disk and has nothing stored.
    pub fn to_file_state(self) -> FileState {
        FileState { on_disk: true, inode: self.inode, stamp: self.stamp, ..FileState::default() }
    }
}

pub(super) enum Outcome {
    Unchanged,
    Gone,
    /// The file changed, but has the same inode as when its session was refused.
    StillRefused(FileStat),
    /// `stamp` is set if the content is at fault, so that the file is not retried until it changes.
    Failed {
        reason: String,
        stamp: Option<Digest>,
    },
    /// The file has nothing to store: it is empty, has a successor, or equals all or the start of
    /// `original`.
    AlreadyStored {
        original: Option<OriginalId>,
        matched_bytes: u64,
        is_whole: bool,
        stat: FileStat,
    },
    Read {
        slice: Box<Slice>,
        context: ReadContext,
    },
    Parts {
        changed: Vec<Part>,
        gone: Vec<String>,
        listing: Arc<Listing>,
    },
}

/// What all slices of one job have in common.
#[derive(Clone, Copy)]
pub(super) struct ReadContext {
    pub target: Target,
    pub stat: FileStat,
}

/// The original that receives what a job reads.
#[derive(Clone, Copy)]
pub(super) enum Target {
    New {
        /// The file is at a new path, and is different from and shorter than a stored file of the same name.
        is_shorter_copy: bool,
    },
    /// A log that has grown.
    Append(OriginalId),
    /// A document that has changed.
    Rewrite {
        original: OriginalId,
        /// The stored version has content that the new one lacks, so it must be kept.
        loses_content: bool,
    },
    /// An export that has changed only at its end, and lost no record.
    RewriteEnd(OriginalId),
    Reparse(OriginalId),
    /// Stored bytes that came from another archive, and have not been parsed.
    Import(OriginalId),
}
