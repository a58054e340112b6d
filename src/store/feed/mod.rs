//! Reads the journal as a feed of events, and stores each consumer's progress.

mod consumers;
mod entries;
mod event;
mod history;
mod pairs;

pub(crate) use consumers::{Consumer, SeenMark};
pub(crate) use entries::{EventId, JournalEntry, Selection};
pub(crate) use event::Event;
pub(crate) use pairs::FinishedTurn;
