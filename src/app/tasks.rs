//! Wraps the hooks, the waste monitor and the push as tasks of the daemon.

use crate::analysis::monitor::MonitorTask;
use crate::daemon::BackgroundTask;
use crate::export::feed::{Hook, register_hooks};
use crate::postgres::PushTask;
use crate::store::{CommitWaiter, Store};

/// A task for each hook, after one that records in the archive which hooks exist.
pub(crate) fn for_hooks(hooks: Vec<Hook>) -> Vec<Box<dyn BackgroundTask>> {
    let names = HookNames(hooks.iter().map(|hook| hook.name.clone()).collect());
    let hooks = hooks.into_iter().map(|hook| Box::new(hook) as _);
    std::iter::once(Box::new(names) as _).chain(hooks).collect()
}

struct HookNames(Vec<String>);

impl BackgroundTask for HookNames {
    fn name(&self) -> String {
        "the hooks".to_owned()
    }

    fn prepare(&mut self, store: &Store) -> anyhow::Result<()> {
        Ok(register_hooks(store, &self.0)?)
    }

    fn run(self: Box<Self>, _: Store, _: CommitWaiter) -> anyhow::Result<()> {
        Ok(())
    }
}

impl BackgroundTask for Hook {
    fn name(&self) -> String {
        format!("hook {}", self.name)
    }

    fn run(self: Box<Self>, store: Store, commits: CommitWaiter) -> anyhow::Result<()> {
        Hook::run(*self, store, commits)
    }
}

impl BackgroundTask for MonitorTask {
    fn name(&self) -> String {
        "the waste monitor".to_owned()
    }

    fn prepare(&mut self, store: &Store) -> anyhow::Result<()> {
        MonitorTask::prepare(self, store)
    }

    fn run(self: Box<Self>, store: Store, commits: CommitWaiter) -> anyhow::Result<()> {
        MonitorTask::run(*self, store, commits)
    }
}

impl BackgroundTask for PushTask {
    fn name(&self) -> String {
        format!("the push to {}", self.0.target())
    }

    fn prepare(&mut self, store: &Store) -> anyhow::Result<()> {
        PushTask::prepare(self, store);
        Ok(())
    }

    fn run(self: Box<Self>, store: Store, commits: CommitWaiter) -> anyhow::Result<()> {
        PushTask::run(*self, store, commits)
    }
}
