//! Makes training examples from finished turns.

mod category;
mod context;
mod exchange;
mod file;
mod format;
mod later_events;
mod score;
mod trajectory;
mod writer;

use std::collections::HashSet;

pub(crate) use self::file::PairFile;
pub(crate) use self::format::Format;
pub(crate) use self::writer::{PairCounts, PairWriter};
use crate::model::Digest;
use crate::store::EventId;

pub(crate) struct Pair {
    turn: EventId,
    /// Equal for exact duplicates.
    content: Digest,
    /// JSON, without its newline.
    pub line: String,
}

/// The turns and contents already written to a destination.
#[derive(Default)]
pub(crate) struct Written {
    turns: HashSet<EventId>,
    contents: HashSet<Digest>,
    /// The ids in the file's lines. They still identify turns after the file is moved.
    ids: HashSet<String>,
}

impl Written {
    fn has_turn(&self, turn: EventId) -> bool {
        self.turns.contains(&turn) || self.ids.contains(&turn.to_string())
    }
}

pub(crate) trait Destination {
    fn written(&mut self) -> &mut Written;

    /// Writes all pairs or none. After a failure, discard the destination: `written` lists pairs that it lacks.
    fn append(&mut self, pairs: &[Pair]) -> anyhow::Result<()>;
}
