//! Delivers stored events to consumers, in order and at least once. It does not read transcripts.

mod hook;
mod import;
mod program;
mod reader;
mod status;

pub(crate) use hook::{Hook, register_hooks};
pub(crate) use import::read_cursor_file;
pub(crate) use program::Program;
pub(crate) use reader::{Reader, Sink, Start, is_fatal};
pub(crate) use status::{ConsumerStatus, lock};
