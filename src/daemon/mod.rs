//! Keeps an archive current for as long as the process runs. It contains no SQL and parses no transcripts.

pub(crate) mod background;
mod follow;
mod invocation;
mod live;
mod program;
mod remote;
mod rescue;
mod root_watcher;
mod run;
mod schedule;
pub(crate) mod service;
mod state;
mod supervisor;
mod tasks;

pub(crate) use follow::watch_once_daemon_is_gone;
pub(crate) use invocation::Invocation;
pub(crate) use live::Config;
pub(crate) use program::VERSION;
pub(crate) use remote::{request_rescan, stop};
pub(crate) use run::{Host, Setup, run};
pub(crate) use state::State;
pub(crate) use supervisor::extend_start_timeout;
pub(crate) use tasks::BackgroundTask;
