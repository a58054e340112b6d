//! Runs each task on a thread of its own, so that none can block syncing or another task.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use anyhow::Context;
use crossbeam_channel::{Receiver, Sender, TryRecvError};

use super::run::Control;
use crate::store::Store;
use crate::store::{CommitNotifier, CommitWaiter, commit_channel};

/// How long tasks get to finish at shutdown. Their progress is durable, so interrupting them is safe.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

/// Work that the daemon runs beside syncing, and wakes after each commit.
pub(crate) trait BackgroundTask: Send {
    /// The task's name in the log.
    fn name(&self) -> String;

    /// Runs before the daemon stores anything more, so it must be quick.
    fn prepare(&mut self, _store: &Store) -> anyhow::Result<()> {
        Ok(())
    }

    /// Works until `commits` says to stop. Retries temporary errors and returns only fatal ones.
    fn run(self: Box<Self>, store: Store, commits: CommitWaiter) -> anyhow::Result<()>;
}

/// Tasks whose setup has succeeded.
pub(super) struct Prepared(Vec<(Box<dyn BackgroundTask>, Store)>);

impl Prepared {
    pub fn new(tasks: Vec<Box<dyn BackgroundTask>>, store: &Store) -> anyhow::Result<Self> {
        let prepare = |mut task: Box<dyn BackgroundTask>| {
            task.prepare(store).with_context(|| format!("cannot start {}", task.name()))?;
            Ok((task, Store::open(store.path())?))
        };
        tasks.into_iter().map(prepare).collect::<anyhow::Result<_>>().map(Self)
    }
}

/// The running tasks. Dropping this stops them.
pub(super) struct Tasks {
    notifiers: Vec<CommitNotifier>,
    /// The name of each thread's task, and a channel that disconnects when the thread ends.
    threads: Vec<(String, Receiver<()>)>,
    daemon: Sender<Control>,
}

impl Tasks {
    pub fn new(daemon: Sender<Control>) -> Self {
        Self { notifiers: Vec::new(), threads: Vec::new(), daemon }
    }

    /// Tells the running tasks to stop, and starts the new ones. Each new task first waits for the old task
    /// of the same name, so that a slow task neither runs twice at once nor blocks the caller.
    pub fn replace(&mut self, Prepared(tasks): Prepared) {
        self.notifiers.clear();
        self.threads.retain(|(_, ended)| ended.try_recv() != Err(TryRecvError::Disconnected));
        let earlier = self.threads.clone();
        for (task, store) in tasks {
            let (name, daemon) = (task.name(), self.daemon.clone());
            let predecessor = earlier.iter().rfind(|(other, _)| *other == name).cloned();
            let ((notifier, commits), (running, ended)) = (commit_channel(), crossbeam_channel::bounded(0));
            self.notifiers.push(notifier);
            self.threads.push((name.clone(), ended));
            std::thread::spawn(move || {
                let _ = predecessor.map(|(_, ended)| ended.recv());
                let outcome = catch_unwind(AssertUnwindSafe(|| task.run(store, commits)))
                    .unwrap_or_else(|_| Err(anyhow::anyhow!("it panicked, which is a bug in wakelog")));
                if let Err(error) = outcome {
                    let _ = daemon.send(Control::TaskFailed(format!("{name} has stopped: {error:#}")));
                }
                drop(running);
            });
        }
    }

    pub fn notify(&self) {
        self.notifiers.iter().for_each(CommitNotifier::notify);
    }
}

impl Drop for Tasks {
    fn drop(&mut self) {
        self.notifiers.clear();
        let deadline = Instant::now() + SHUTDOWN_TIMEOUT;
        for (_, ended) in &self.threads {
            let _ = ended.recv_deadline(deadline);
        }
    }
}

#[cfg(test)]
mod tests {
    use crossbeam_channel::unbounded;

    use super::*;

    /// A task that logs its start and end, and fails once it is released.
    struct SlowTask {
        name: &'static str,
        log: Sender<String>,
        release: Receiver<()>,
    }

    impl BackgroundTask for SlowTask {
        fn name(&self) -> String {
            self.name.to_owned()
        }

        fn run(self: Box<Self>, _: Store, _: CommitWaiter) -> anyhow::Result<()> {
            self.log.send(format!("{} begins", self.name))?;
            let _ = self.release.recv();
            self.log.send(format!("{} ends", self.name))?;
            anyhow::bail!("test failure")
        }
    }

    #[test]
    fn a_new_task_waits_only_for_the_old_one_of_its_name_and_a_failure_reaches_the_daemon() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::create(&folder.path().join("db")).unwrap();
        let ((log, logged), (daemon, controls)) = (unbounded(), unbounded());
        let mut tasks = Tasks::new(daemon);
        let ((first, first_release), (_rest, rest_release)) = (unbounded(), unbounded());
        let slow = |name, release: &Receiver<()>| -> Box<dyn BackgroundTask> {
            Box::new(SlowTask { name, log: log.clone(), release: release.clone() })
        };

        tasks.replace(Prepared::new(vec![slow("a", &first_release)], &store).unwrap());
        assert_eq!(logged.recv().unwrap(), "a begins");
        let next = vec![slow("a", &rest_release), slow("b", &rest_release)];
        tasks.replace(Prepared::new(next, &store).unwrap());
        assert_eq!(logged.recv().unwrap(), "b begins");
        drop(first);
        assert_eq!([logged.recv().unwrap(), logged.recv().unwrap()], ["a ends", "a begins"]);
        assert!(matches!(controls.recv(), Ok(Control::TaskFailed(why)) if why == "a has stopped: test failure"));
    }
}
