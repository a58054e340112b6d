//! Makes training examples of finished turns.

mod category;
mod exchange;
mod file;
mod format;
mod maker;
mod score;
mod trajectory;

use std::collections::HashSet;

pub(crate) use self::file::PairFile;
pub(crate) use self::format::Format;
pub(crate) use self::maker::{Maker, Tally};
use crate::model::Digest;
use crate::store::EventId;

pub(crate) struct Pair {
    turn: EventId,
    /// Equal for exact duplicates.
    content: Digest,
    /// JSON, without its newline.
    pub line: String,
}

/// The turns and the contents that a destination has had.
#[derive(Default)]
pub(crate) struct Written {
    turns: HashSet<EventId>,
    contents: HashSet<Digest>,
    /// The ids that its lines carry, which outlive a move of the file.
    ids: HashSet<String>,
}

impl Written {
    fn has_turn(&self, turn: EventId) -> bool {
        self.turns.contains(&turn) || self.ids.contains(&turn.to_string())
    }
}

pub(crate) trait Destination {
    fn had(&mut self) -> &mut Written;

    /// Takes all or none. After a failure, `had` is ahead of the truth and the destination is spent.
    fn append(&mut self, pairs: &[Pair]) -> anyhow::Result<()>;
}
