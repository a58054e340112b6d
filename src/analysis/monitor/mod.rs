//! Tracks waste scores over time and raises alerts: for one session in `wakelog monitor`, and for every live
//! session in the daemon. Both use `Evaluator`.

mod evaluator;
mod event;
mod limits;
mod probe;
mod run;
mod schedule;
mod task;
mod watch;

pub(crate) use event::{Alert, Check, Event, TimelineEvent};
pub(crate) use limits::{Level, Limits};
pub(crate) use run::{StopReason, run};
pub(crate) use task::MonitorTask;
pub(crate) use watch::{Now, SessionMonitor};
