//! Watches scores over time and says when to speak up: for one session on request, and for every
//! live one in the daemon. Both use the same judge.

mod cadence;
mod event;
mod judge;
mod limits;
mod probe;
mod run;
mod task;
mod watch;

pub(crate) use event::{Alert, Check, Event, TimelineEvent};
pub(crate) use limits::{Level, Limits};
pub(crate) use run::{Ending, run};
pub(crate) use task::MonitorTask;
pub(crate) use watch::{Now, Watch};
