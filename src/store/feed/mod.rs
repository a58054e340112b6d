//! Reads the journal as a feed of events, and stores each consumer's progress.

mod attention;
mod consumers;
mod entries;
mod event;
mod history;
mod pairs;

pub(crate) use attention::Attention;
pub(crate) use consumers::{Consumer, SeenMark};
pub(crate) use entries::{EventId, JournalEntry, Selection};
pub(crate) use event::{Content as EventContent, Event};
pub(crate) use pairs::FinishedTurn;
