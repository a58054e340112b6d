//! Wraps the hooks, the waste monitor, notifications and the push as tasks of the daemon.

use std::path::Path;
use std::process::Command;

use super::Config;
use super::backup::DailyBackup;
use crate::analysis::monitor::MonitorTask;
use crate::daemon::BackgroundTask;
use crate::export::feed::{Hook, Program, register_hooks};
use crate::export::notifications::Notifications;
use crate::postgres::PushTask;
use crate::store::{CommitWaiter, Selection, Store};

impl Config {
    /// The tasks that the settings ask for. `notify` asks for notifications too.
    pub(super) fn tasks(&self, notify: bool) -> anyhow::Result<Vec<Box<dyn BackgroundTask>>> {
        let mut tasks: Vec<Box<dyn BackgroundTask>> = Vec::new();
        let monitor = &self.settings.monitor;
        if monitor.in_daemon() {
            tasks.push(Box::new(MonitorTask::new(self.settings.waste.0.clone(), monitor.limits())));
        }
        if notify || self.settings.watch.notify {
            let (long_turn, environment) = (self.settings.watch.long_turn(), self.environment.clone());
            tasks.push(Box::new(Notifications { long_turn, environment, after: 0 }));
        }
        if let Some(config) = self.push()? {
            tasks.push(Box::new(PushTask(config)));
        }
        let backup = &self.settings.backup;
        if let Some(folder) = &backup.folder {
            tasks.push(Box::new(DailyBackup { folder: self.path_in_settings(folder), keep: backup.keep() }));
        }
        let hooks = self.hooks();
        tasks.push(Box::new(HookNames(hooks.iter().map(|hook| hook.name.clone()).collect())));
        tasks.extend(hooks.into_iter().map(|hook| Box::new(hook) as _));
        Ok(tasks)
    }

    /// Relative paths in a hook start from the folder of the settings file.
    fn hooks(&self) -> Vec<Hook> {
        let folder = self.settings_folder();
        let expand = |text: &str| match text.starts_with("~/") {
            true => self.environment.expand(Path::new(text)),
            false => text.into(),
        };
        let hooks = self.settings.hooks.iter().map(|(name, hook)| {
            let program = &hook.command.program;
            let mut command = Command::new(match program.contains('/') {
                true => folder.join(expand(program)),
                false => program.into(),
            });
            command.args(hook.command.arguments.iter().map(|word| expand(word))).current_dir(folder);
            let selection = Selection {
                kinds: hook.kinds.0.clone(),
                agents: hook.agents.0.iter().map(|agent| agent.0.to_owned()).collect(),
                project: hook.project.as_deref().map(|it| expand(it).to_string_lossy().into_owned()),
                ..Selection::default()
            };
            let program = Program::new(command, hook.timeout.map(|it| it.0)).quiet();
            Hook { name: name.0.clone(), selection, program }
        });
        hooks.collect()
    }
}

/// Records in the archive which hooks exist, before any of them runs.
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

impl BackgroundTask for Notifications {
    fn name(&self) -> String {
        "the notifications".to_owned()
    }

    fn prepare(&mut self, store: &Store) -> anyhow::Result<()> {
        self.after = store.last_seq()?;
        Ok(())
    }

    fn run(self: Box<Self>, store: Store, commits: CommitWaiter) -> anyhow::Result<()> {
        Notifications::run(*self, &store, commits)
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
