//! Watches scores over time and says when to speak up: for one session on request, and for every
//! live one in the daemon. Both use the same judge.

mod attendant;
mod cadence;
mod event;
mod judge;
mod limits;
mod probe;
mod run;
mod watch;

pub(crate) use attendant::Lookout;
pub(crate) use event::{Alert, Check, Entry, Event};
pub(crate) use limits::{Level, Limits};
pub(crate) use run::{Ending, run};
pub(crate) use watch::{Now, Watch};
