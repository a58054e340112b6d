//! Runs each task on a thread of its own, so that none can hold up syncing or another.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use anyhow::Context;
use crossbeam_channel::{Receiver, Sender, TryRecvError};

use super::run::Control;
use crate::store::Store;
use crate::store::{CommitNotifier, CommitWaiter, commit_channel};

/// How long they get to finish what they are doing. Their work is durable, so it is safe to cut short.
const GRACE: Duration = Duration::from_secs(3);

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

/// Tasks of which nothing is left to fail before they run.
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

/// Dropping it stops them.
pub(super) struct Tasks {
    notifiers: Vec<CommitNotifier>,
    /// Each thread's task by name, and a channel that disconnects when the thread ends.
    threads: Vec<(String, Receiver<()>)>,
    daemon: Sender<Control>,
}

impl Tasks {
    pub fn new(daemon: Sender<Control>) -> Self {
        Self { notifiers: Vec::new(), threads: Vec::new(), daemon }
    }

    /// Tells those that run to stop, and starts these. Each waits for its namesake to end first, so
    /// that a slow one neither runs twice at once nor holds up the caller.
    pub fn replace(&mut self, Prepared(tasks): Prepared) {
        self.notifiers.clear();
        self.threads.retain(|(_, ended)| ended.try_recv() != Err(TryRecvError::Disconnected));
        let earlier = self.threads.clone();
        for (task, store) in tasks {
            let (name, daemon) = (task.name(), self.daemon.clone());
            let namesake = earlier.iter().rfind(|(other, _)| *other == name).cloned();
            let ((notifier, commits), (running, ended)) = (commit_channel(), crossbeam_channel::bounded(0));
            self.notifiers.push(notifier);
            self.threads.push((name.clone(), ended));
            std::thread::spawn(move || {
                let _ = namesake.map(|(_, ended)| ended.recv());
                let outcome = catch_unwind(AssertUnwindSafe(|| task.run(store, commits)))
                    .unwrap_or_else(|_| Err(anyhow::anyhow!("it panicked, which is a bug in wakelog")));
                if let Err(error) = outcome {
                    let _ = daemon.send(Control::GivenUp(format!("{name} has stopped: {error:#}")));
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
        let deadline = Instant::now() + GRACE;
        for (_, ended) in &self.threads {
            let _ = ended.recv_deadline(deadline);
        }
    }
}

#[cfg(test)]
mod tests {
    use crossbeam_channel::unbounded;

    use super::*;

    /// Says when it begins and ends, and fails once it is let go.
    struct Slow {
        name: &'static str,
        says: Sender<String>,
        let_go: Receiver<()>,
    }

    impl BackgroundTask for Slow {
        fn name(&self) -> String {
            self.name.to_owned()
        }

        fn run(self: Box<Self>, _: Store, _: CommitWaiter) -> anyhow::Result<()> {
            self.says.send(format!("{} begins", self.name))?;
            let _ = self.let_go.recv();
            self.says.send(format!("{} ends", self.name))?;
            anyhow::bail!("worn out")
        }
    }

    #[test]
    fn a_successor_waits_for_its_namesake_alone_and_a_failure_reaches_the_daemon() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::create(&folder.path().join("db")).unwrap();
        let ((says, said), (daemon, orders)) = (unbounded(), unbounded());
        let mut tasks = Tasks::new(daemon);
        let ((first, first_goes), (_rest, rest_goes)) = (unbounded(), unbounded());
        let slow = |name, let_go: &Receiver<()>| -> Box<dyn BackgroundTask> {
            Box::new(Slow { name, says: says.clone(), let_go: let_go.clone() })
        };

        tasks.replace(Prepared::new(vec![slow("a", &first_goes)], &store).unwrap());
        assert_eq!(said.recv().unwrap(), "a begins");
        let next = vec![slow("a", &rest_goes), slow("b", &rest_goes)];
        tasks.replace(Prepared::new(next, &store).unwrap());
        assert_eq!(said.recv().unwrap(), "b begins");
        drop(first);
        assert_eq!([said.recv().unwrap(), said.recv().unwrap()], ["a ends", "a begins"]);
        assert!(matches!(orders.recv(), Ok(Control::GivenUp(why)) if why == "a has stopped: worn out"));
    }
}
