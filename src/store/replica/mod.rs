//! What a copy of the archive elsewhere needs to know: what changed, and what each row holds now.
//!
//! Rowids are given out again after `forget`, so everything here goes by a session's public id and
//! a record's key, and stays true between one read transaction and the next.

mod changes;
mod mark;
mod rows;

pub(crate) use changes::{Change, Changes, Place, SessionState};
pub(crate) use mark::Mark;
pub(crate) use rows::{ResponseCopy, RowCopy, RowKind, RowRef, StepCopy};
