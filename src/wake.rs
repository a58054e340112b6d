//! How a reader of the archive waits for the next commit, or for the word to stop.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, TryRecvError, at, bounded, never, select_biased};

use crate::store::{Result, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wake {
    /// Something may have been committed.
    Commit,
    Timeout,
    Stop,
}

/// Something that the daemon runs beside syncing, and wakes after each commit.
pub(crate) trait Attendant: Send {
    /// How the log calls it.
    fn name(&self) -> String;

    /// Runs before the daemon stores anything more. It must be quick.
    fn prepare(&mut self, _store: &Store) -> anyhow::Result<()> {
        Ok(())
    }

    /// Works until the bell says to stop. It outlives whatever failure trying again could mend.
    fn run(self: Box<Self>, store: Store, bell: Bell) -> anyhow::Result<()>;
}

/// Rings a [`Bell`]. Dropping it tells the bell's holder to stop.
pub(crate) struct Ringer {
    ring: Sender<()>,
    _stop: Sender<()>,
}

pub(crate) struct Bell {
    rung: Receiver<()>,
    stopped: Receiver<()>,
    /// For commits by another process, which rings nothing: how often to look, and what was seen.
    polling: Option<(Duration, Option<i64>)>,
}

pub(crate) fn bell() -> (Ringer, Bell) {
    let ((ring, rung), (stop, stopped)) = (bounded(1), bounded(0));
    (Ringer { ring, _stop: stop }, Bell { rung, stopped, polling: None })
}

impl Ringer {
    pub fn ring(&self) {
        // A ring that is still waiting to be heard will do.
        let _ = self.ring.try_send(());
    }
}

impl Bell {
    pub fn polling(self, every: Duration) -> Self {
        Self { polling: Some((every, None)), ..self }
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.try_recv() == Err(TryRecvError::Disconnected)
    }

    /// No commit that follows the last return is missed. `store` must be the same each time.
    pub fn wait(&mut self, store: &Store, timeout: Option<Duration>) -> Result<Wake> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout)).map_or_else(never, at);
        loop {
            let mut poll = never();
            if !self.is_stopped()
                && let Some((every, seen)) = &mut self.polling
            {
                let version = store.data_version()?;
                if seen.replace(version) != Some(version) {
                    return Ok(Wake::Commit);
                }
                poll = crossbeam_channel::after(*every);
            }
            select_biased! {
                recv(self.stopped) -> _ => return Ok(Wake::Stop),
                recv(self.rung) -> rung => return Ok(if rung.is_ok() { Wake::Commit } else { Wake::Stop }),
                recv(deadline) -> _ => return Ok(Wake::Timeout),
                recv(poll) -> _ => {}
            }
        }
    }
}
