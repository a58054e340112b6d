//! What kind of file an agent wrote.

use std::path::{Path, PathBuf};

use super::Container;

/// A file to read, as its agent classifies it from the path alone.
#[derive(Clone)]
pub(crate) struct Source {
    /// Identifies the file's content: it stays the same when the file is moved, copied or
    /// compressed. A session's files are ordered by it.
    pub name: String,
    pub shape: Shape,
    /// Where two files disagree about a record, the higher rank wins.
    pub rank: u8,
    /// Its steps count only where the session's files of [`Self::FULL_RANK`] lack them.
    pub is_fallback: bool,
    /// The file describes a session that another file holds, so it is never the session's `path`.
    pub companion: bool,
    /// The file is a zstd stream. The reader and the archive get the decompressed bytes.
    pub compressed: bool,
    pub repeats: Repeats,
    /// Maps the file's full path to those of files that hold the same session in a better format.
    /// If one of them exists, this file is skipped unless it is in the archive already.
    pub successors: Option<fn(&Path) -> Vec<PathBuf>>,
}

impl Source {
    /// The rank of a format that says more of each step than the agent's fallback formats, under other keys.
    pub const FULL_RANK: u8 = 64;
    /// Like [`Self::FULL_RANK`], but a message with the same text has the same key as in the fallback formats.
    pub const FULL_RANK_WITH_SHARED_KEYS: u8 = 65;

    pub fn new(name: impl Into<String>, shape: Shape) -> Self {
        Self {
            name: name.into(),
            shape,
            rank: 0,
            is_fallback: false,
            companion: matches!(shape, Shape::Attachment | Shape::Index),
            compressed: false,
            repeats: Repeats::Replace,
            successors: None,
        }
    }

    pub fn companion(name: impl Into<String>, shape: Shape) -> Self {
        Self { companion: true, ..Self::new(name, shape) }
    }
}

/// How a file is read and stored.
#[derive(Clone, Copy)]
pub(crate) enum Shape {
    /// One JSON object per line, mostly appended to. The reader gets one line at a time.
    Log,
    /// Rewritten whole. The reader gets all of it. If parsing fails, the last good version stays.
    Document,
    /// Stored but not parsed, such as a tool's oversized output. Its reader only names the session.
    Attachment,
    /// A `Log` about many sessions. Its bytes are not stored, since `forget` could not remove one
    /// session from them.
    Index,
    /// A `Document` about many sessions, not stored for the same reason.
    IndexDocument,
    /// Exported as one `Document` per session.
    Container(&'static dyn Container),
}

impl Shape {
    /// Whether the file's own bytes are stored in the archive.
    pub fn is_kept(self) -> bool {
        matches!(self, Self::Log | Self::Document | Self::Attachment)
    }

    /// Whether the reader gets the whole file at once.
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Document | Self::IndexDocument)
    }

    pub fn is_attachment(self) -> bool {
        matches!(self, Self::Attachment)
    }

    pub fn container(self) -> Option<&'static dyn Container> {
        if let Self::Container(container) = self { Some(container) } else { None }
    }
}

/// How to treat a line that has the key of an earlier message or call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Repeats {
    /// It is a new version of the record, which keeps its position.
    Replace,
    /// It is a duplicate.
    Drop,
}
