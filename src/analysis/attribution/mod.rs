//! Finds the edits that wrote a file's lines, and the sessions behind a commit.
//!
//! Text decides which edits could have written a line. Git's history, where there is one, rules out those that came
//! after the line was committed.

mod checkout;
mod commit;
mod files;
mod lines;
mod matcher;

pub(crate) use checkout::Checkout;
pub(crate) use commit::{Evidence, sessions_behind};
pub(crate) use files::sessions_that_changed;
pub(crate) use lines::{Attributor, File};
