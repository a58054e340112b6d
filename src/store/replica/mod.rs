//! The queries that keep a replica up to date: what changed, and each row's current content.
//!
//! Rows are identified by a session's public id and a record's key, which are the same in every archive.

mod changes;
mod mark;
mod rows;

pub(crate) use changes::{Change, Changes, SessionState};
pub(crate) use mark::Mark;
pub(crate) use rows::{RowKind, RowRef, SessionCopy, StepCopy};
