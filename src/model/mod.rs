//! The vocabulary that readers speak and the store keeps. It knows of neither.

mod key;
mod record;
mod source;

pub(crate) use key::{Digest, Key, StoredKey};
pub(crate) use record::{
    Call, CallResult, Ending, Entry, Fact, Message, Record, SessionRef, TitleRank, Tokens, Undo,
    Usage,
};
pub use record::{CallKind, CallStatus, Role};
pub(crate) use source::{Problem, ProblemKind, Repeats, Shape, Source};
