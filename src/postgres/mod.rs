//! Copies the archive to a PostgreSQL server that many machines share.
//!
//! All that says how far a push has come is kept in the server and commits with the rows. Every
//! session that the server holds is complete up to the cursor; one that it lacks is sent whole.
//! So a first push, a changed filter and a restored backup on either side are all the same work.
//!
//! Reads the store, and knows nothing of transcript formats. Async stays inside this module.

mod address;
mod copy;
mod error;
mod ledger;
mod password;
mod progress;
mod pusher;
mod round;
mod schema;
mod selection;
mod sent;
mod server;
mod task;
mod tls;
mod values;

pub(crate) use address::Address;
pub(crate) use progress::Progress;
pub(crate) use pusher::{Config, Pusher};
pub(crate) use selection::Selection;
pub(crate) use sent::Sent;
pub(crate) use task::PushTask;
