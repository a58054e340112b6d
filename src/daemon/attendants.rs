//! Runs each attendant on a thread of its own, so that none can hold up syncing or another.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use anyhow::Context;
use crossbeam_channel::{Receiver, Sender, TryRecvError};

use super::run::Order;
use crate::store::Store;
use crate::wake::{Attendant, Ringer, bell};

/// How long they get to finish what they are doing. Their work is durable, so it is safe to cut short.
const GRACE: Duration = Duration::from_secs(3);

/// Attendants of which nothing is left to fail before they run.
pub(super) struct Prepared(Vec<(Box<dyn Attendant>, Store)>);

impl Prepared {
    pub fn new(attendants: Vec<Box<dyn Attendant>>, store: &Store) -> anyhow::Result<Self> {
        let prepare = |mut attendant: Box<dyn Attendant>| {
            attendant.prepare(store).with_context(|| format!("cannot start {}", attendant.name()))?;
            Ok((attendant, Store::open(store.path())?))
        };
        attendants.into_iter().map(prepare).collect::<anyhow::Result<_>>().map(Self)
    }
}

/// Dropping it stops them.
pub(super) struct Attendants {
    ringers: Vec<Ringer>,
    /// Each thread's attendant by name, and a channel that disconnects when the thread ends.
    threads: Vec<(String, Receiver<()>)>,
    daemon: Sender<Order>,
}

impl Attendants {
    pub fn new(daemon: Sender<Order>) -> Self {
        Self { ringers: Vec::new(), threads: Vec::new(), daemon }
    }

    /// Tells those that run to stop, and starts these. Each waits for its namesake to end first, so
    /// that a slow one neither runs twice at once nor holds up the caller.
    pub fn replace(&mut self, Prepared(attendants): Prepared) {
        self.ringers.clear();
        self.threads.retain(|(_, ended)| ended.try_recv() != Err(TryRecvError::Disconnected));
        let earlier = self.threads.clone();
        for (attendant, store) in attendants {
            let (name, daemon) = (attendant.name(), self.daemon.clone());
            let namesake = earlier.iter().rfind(|(other, _)| *other == name).cloned();
            let ((ringer, bell), (running, ended)) = (bell(), crossbeam_channel::bounded(0));
            self.ringers.push(ringer);
            self.threads.push((name.clone(), ended));
            std::thread::spawn(move || {
                let _ = namesake.map(|(_, ended)| ended.recv());
                let outcome = catch_unwind(AssertUnwindSafe(|| attendant.run(store, bell)))
                    .unwrap_or_else(|_| Err(anyhow::anyhow!("it panicked, which is a bug in wakelog")));
                if let Err(error) = outcome {
                    let _ = daemon.send(Order::GivenUp(format!("{name} has stopped: {error:#}")));
                }
                drop(running);
            });
        }
    }

    pub fn ring(&self) {
        self.ringers.iter().for_each(Ringer::ring);
    }
}

impl Drop for Attendants {
    fn drop(&mut self) {
        self.ringers.clear();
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
    use crate::wake::Bell;

    /// Says when it begins and ends, and fails once it is let go.
    struct Slow {
        name: &'static str,
        says: Sender<String>,
        let_go: Receiver<()>,
    }

    impl Attendant for Slow {
        fn name(&self) -> String {
            self.name.to_owned()
        }

        fn run(self: Box<Self>, _: Store, _: Bell) -> anyhow::Result<()> {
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
        let mut attendants = Attendants::new(daemon);
        let ((first, first_goes), (_rest, rest_goes)) = (unbounded(), unbounded());
        let slow = |name, let_go: &Receiver<()>| -> Box<dyn Attendant> {
            Box::new(Slow { name, says: says.clone(), let_go: let_go.clone() })
        };

        attendants.replace(Prepared::new(vec![slow("a", &first_goes)], &store).unwrap());
        assert_eq!(said.recv().unwrap(), "a begins");
        let next = vec![slow("a", &rest_goes), slow("b", &rest_goes)];
        attendants.replace(Prepared::new(next, &store).unwrap());
        assert_eq!(said.recv().unwrap(), "b begins");
        drop(first);
        assert_eq!([said.recv().unwrap(), said.recv().unwrap()], ["a ends", "a begins"]);
        assert!(matches!(orders.recv(), Ok(Order::GivenUp(why)) if why == "a has stopped: worn out"));
    }
}
