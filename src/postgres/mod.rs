//! Copies the archive to a PostgreSQL server that many machines share, and in `team` reads that server.
//!
//! The push's cursor is stored in the server and commits with the rows. Every session in the server is complete
//! up to the cursor, and a missing session is sent whole. The same logic therefore handles a first push, a
//! changed filter and a backup restored on either side.
//!
//! This module reads only the store, never transcripts. Its interface is synchronous.

mod address;
mod columns;
mod costs;
mod error;
mod password;
mod progress;
mod pusher;
mod remote;
mod roles;
mod round;
mod schema;
mod selection;
mod sent;
mod server;
mod task;
mod team;
mod tls;
mod value;
mod words;
mod write;

pub(crate) use address::Address;
pub(crate) use progress::Progress;
pub(crate) use pusher::{Config, Pusher};
pub(crate) use roles::roles_sql;
pub(crate) use selection::Selection;
pub(crate) use sent::Sent;
pub(crate) use task::PushTask;
pub(crate) use team::{Selected, Team};
