//! Tracks waste scores over time and raises alerts: for one session in `wakelog monitor`, and for every live
//! session in the daemon. Both use `Evaluator`.

mod evaluator;
mod event;
mod limits;
mod probe;
mod run;
mod schedule;
mod session;
mod task;

pub(crate) use event::{Alert, Check, Event, TimelineEvent};
pub(crate) use limits::{Level, Limits};
pub(crate) use run::{StopReason, run};
pub(crate) use session::{Now, SessionMonitor};
pub(crate) use task::MonitorTask;
