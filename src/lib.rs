//! Keeps everything that AI coding agents write in one SQLite file: live, lossless and light.
//!
//! Most people want the `wakelog` program. The library offers its two reusable parts: an
//! [`Archive`] to open, sync and read, and a file [watcher](watch) that knows nothing of agents.
//! Its interface has types of the standard library and traits of `serde`, and nothing of any other crate.

mod agents;
mod analysis;
mod app;
mod archive;
mod daemon;
mod export;
mod model;
mod postgres;
mod query;
mod store;
mod sync;
mod sys;
mod ui;
pub mod watch;

pub use archive::{Archive, Synced};
pub use model::{CallKind, CallStatus, Role};
pub use store::{Body, Error, Filter, Message, Session, Step, ToolCall};
pub use sync::{Roots, UnknownAgent};
#[doc(hidden)]
pub use ui::cli::main;
