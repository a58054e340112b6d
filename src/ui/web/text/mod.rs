//! Turns transcript text into HTML. It is untrusted, so all of it is escaped and none of it is fetched.

mod ansi;
mod code;
mod diff;
mod markdown;

pub(super) use ansi::coloured;
pub(super) use code::Highlighter;
pub(super) use diff::diff;
pub(super) use markdown::markdown;
