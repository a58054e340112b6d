//! Queries. None keeps a read transaction open after it returns.

mod filter;
mod health;
mod restorable;
mod sessions;
mod sql;
mod steps;
mod timed;

pub use filter::Filter;
pub(crate) use health::Health;
pub(crate) use restorable::SessionFile;
pub(crate) use sessions::Listed;
pub use sessions::Session;
pub(crate) use sql::Cell;
pub use steps::{Body, Message, Step, ToolCall};
pub(crate) use timed::{CallTiming, TimedStep};
