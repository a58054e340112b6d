//! Keeps everything that AI coding agents write in one SQLite file: live, lossless and light.
//!
//! Most people want the `wakelog` program. The library offers its two reusable parts: an
//! [`Archive`] to open, sync and read, and a file [watcher](watch) that knows nothing of agents.
//! Its interface has types of the standard library and traits of `serde`, and nothing of any other crate.

mod agents;
mod archive;
mod backoff;
mod cli;
mod command;
mod daemon;
mod feed;
mod mcp;
mod model;
mod monitor;
mod pairs;
mod patience;
mod push;
mod query;
mod secrets;
mod settings;
mod sidecar;
mod store;
mod sync;
mod wake;
mod waste;
pub mod watch;

pub use archive::{Archive, Roots, Synced, UnknownAgent};
#[doc(hidden)]
pub use cli::main;
pub use model::{CallKind, CallStatus, Role};
pub use store::{Body, Error, Filter, Message, Session, Step, ToolCall};
