//! What kind of file an agent wrote.

/// A file worth reading, as its agent describes it from the path alone.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Source {
    /// Stays the same when the file is moved, copied or compressed, and differs between files
    /// that hold different things. A session's files are ordered by it.
    pub name: String,
    pub shape: Shape,
    /// Where two files disagree about a record, the higher rank wins.
    pub rank: u8,
    /// Describes a session that another file holds, so it is never the session's `path`.
    pub companion: bool,
    /// A zstd stream. Its reader and the archive get the expanded bytes.
    pub compressed: bool,
    pub repeats: Repeats,
}

impl Source {
    pub fn new(name: impl Into<String>, shape: Shape) -> Self {
        let companion = matches!(shape, Shape::Attachment | Shape::Index);
        Self { name: name.into(), shape, rank: 0, companion, compressed: false, repeats: Repeats::Replace }
    }

    pub fn companion(name: impl Into<String>, shape: Shape) -> Self {
        Self { companion: true, ..Self::new(name, shape) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// A JSON object a line, mostly appended to. The reader gets one line at a time.
    Log,
    /// Rewritten whole. The reader gets all of it, and if it fails the last good state stands.
    Document,
    /// Kept but not read, such as a tool's oversized output. Its reader only names the session.
    Attachment,
    /// A `Log` about many sessions. Its bytes are not kept, or no session could be forgotten.
    Index,
    /// A `Document` about many sessions, not kept for the same reason.
    IndexDocument,
    /// A live SQLite database, which the agent's module exports as a document per session.
    Database,
    /// The head of a session that lies in too many files to watch. The agent's module gathers them
    /// into one document.
    Scattered,
}

impl Shape {
    pub fn has_parts(self) -> bool {
        matches!(self, Self::Database | Self::Scattered)
    }

    pub fn is_kept(self) -> bool {
        matches!(self, Self::Log | Self::Document | Self::Attachment)
    }

    pub fn is_whole(self) -> bool {
        matches!(self, Self::Document | Self::IndexDocument)
    }
}

/// What a later line means that has the key of an earlier message or call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Repeats {
    /// A new version of the record, which keeps its position.
    Replace,
    /// A duplicate.
    Drop,
}
