//! Keeps everything that AI coding agents write in one SQLite file.

mod agents;
mod model;
pub mod watch;
