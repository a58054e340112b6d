//! Keeps everything that AI coding agents write in one SQLite file: live, lossless and light.
//!
//! Most people want the `wakelog` program. The library offers its two reusable parts: an
//! [`Archive`] to open, sync and read, and a file [watcher](watch) that knows nothing of agents.
//! Its interface has types of the standard library and traits of `serde`, and nothing of any other crate.

// The fuzzer builds in half the time without the command line.
#![cfg_attr(fuzzing, allow(dead_code, unused_imports))]

mod agents;
mod analysis;
mod app;
mod archive;
mod daemon;
mod export;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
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
#[cfg(not(fuzzing))]
#[doc(hidden)]
pub use ui::cli::main;
