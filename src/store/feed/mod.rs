//! The journal as a feed of events, and what its readers keep in the archive.

mod consumers;
mod entries;
mod event;
mod history;
mod pairs;

pub(crate) use consumers::{Consumer, SeenMark};
pub(crate) use entries::{EventId, JournalEntry, Selection};
pub(crate) use event::Event;
pub(crate) use pairs::FinishedTurn;
