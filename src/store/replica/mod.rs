//! The queries that keep a replica up to date: what changed, and each row's current content.
//!
//! SQLite reuses rowids after `forget`, so rows are identified by a session's public id and a record's key.
//! Those stay valid across transactions.

mod changes;
mod mark;
mod rows;

pub(crate) use changes::{Change, Changes, Place, SessionState};
pub(crate) use mark::Mark;
pub(crate) use rows::{ResponseCopy, RowCopy, RowKind, RowRef, StepCopy};
