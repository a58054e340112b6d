//! Queries. None keeps a read transaction open after it returns.

mod active;
mod attention;
mod edits;
mod filter;
mod health;
mod index;
mod listing;
mod outline;
mod passages;
mod responses;
mod restorable;
mod sessions;
mod sql;
mod steps;
mod timed;

pub(crate) use active::Activity;
pub(super) use attention::IS_PENDING;
pub(crate) use edits::{FileEdit, History, PlacedCall, Workplace};
pub use filter::Filter;
pub(crate) use health::Health;
pub(crate) use index::{IndexQuery, Vocabulary};
pub(crate) use listing::{FilterChoices, SessionNode};
pub(crate) use outline::{BriefBody, BriefStep};
pub(crate) use passages::{KeptFile, Ownership, Passage, SessionLength, StepFilter};
pub(crate) use responses::{Response, SessionLabels, TurnStart};
pub(crate) use restorable::SessionFile;
pub(crate) use sessions::Listed;
pub use sessions::Session;
pub(crate) use sql::Cell;
pub(crate) use steps::ResultPlace;
pub use steps::{Body, Message, Step, ToolCall};
pub(crate) use timed::{CallTiming, StepTimes, TimedStep};
