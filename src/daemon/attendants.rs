//! Runs each attendant on a thread of its own, so that none can hold up syncing or another.

use std::time::{Duration, Instant};

use anyhow::Context;
use crossbeam_channel::Receiver;

use crate::store::Store;
use crate::wake::{Attendant, Ringer, bell};

/// How long they get to finish what they are doing. Their work is durable, so it is safe to cut short.
const GRACE: Duration = Duration::from_secs(3);

/// Dropping it stops them.
pub(super) struct Attendants {
    ringers: Vec<Ringer>,
    /// Disconnects once every thread has ended.
    ended: Receiver<()>,
}

impl Attendants {
    pub fn start(attendants: Vec<Box<dyn Attendant>>, store: &Store) -> anyhow::Result<Self> {
        let (running, ended) = crossbeam_channel::bounded(0);
        let mut ringers = Vec::new();
        for mut attendant in attendants {
            let name = attendant.name();
            attendant.prepare(store).with_context(|| format!("cannot start {name}"))?;
            let ((ringer, bell), own, running) =
                (bell(), Store::open(store.path())?, running.clone());
            std::thread::spawn(move || {
                if let Err(error) = attendant.run(own, bell) {
                    tracing::error!("{name} has stopped: {error:#}");
                }
                drop(running);
            });
            ringers.push(ringer);
        }
        Ok(Self { ringers, ended })
    }

    pub fn ring(&self) {
        self.ringers.iter().for_each(Ringer::ring);
    }
}

impl Drop for Attendants {
    fn drop(&mut self) {
        self.ringers.clear();
        let _ = self.ended.recv_deadline(Instant::now() + GRACE);
    }
}
