//! Keeps an archive current for as long as the process runs. Knows no SQL and no formats.

mod attendants;
mod follow;
mod live;
mod lock;
mod run;
mod signals;
mod state;

pub(crate) use follow::follow;
pub(crate) use live::Config;
pub(crate) use lock::{AlreadyRunning, Lock};
pub(crate) use run::run;
pub(crate) use signals::nudge;
pub(crate) use state::State;
