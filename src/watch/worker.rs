//! The watcher's thread: waits for a message or a deadline, runs the engine, and calls the callbacks.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
// Unlike crossbeam's, this channel parks without yielding first, which keeps a wait to one wake-up.
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tracing::{error, info, warn};

use super::engine::Engine;
use super::timing::Now;
use super::{Coverage, PollCause, Polled, Root};

pub type OnChange = Box<dyn FnMut(Vec<PathBuf>) + Send>;
pub type OnCoverage = Box<dyn FnMut(&Coverage) + Send>;

pub enum Message {
    /// These paths have been quiet for the debounce window. An empty list means that a deadline moved earlier.
    Wake(Vec<PathBuf>),
    /// Adds a root. The sender gets a reply once the root is watched and listed.
    Watch(Root, Sender<()>),
    Stop,
}

pub struct Worker {
    pub on_change: OnChange,
    pub on_coverage: OnCoverage,
    pub coverage: Arc<Mutex<Coverage>>,
    /// The causes of polling that have been logged.
    pub logged_causes: HashSet<PollCause>,
}

impl Worker {
    pub fn run(mut self, mut engine: Engine, inbox: &Receiver<Message>) {
        loop {
            let first = match inbox.recv_timeout(engine.deadline().saturating_duration_since(Instant::now())) {
                Ok(message) => Some(message),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => Some(Message::Stop),
            };
            // Messages that queued up during a slow callback go into one batch.
            let mut quiet = Vec::new();
            for message in first.into_iter().chain(inbox.try_iter()) {
                match message {
                    Message::Wake(paths) => quiet.extend(paths),
                    Message::Watch(root, done) => {
                        engine.add(root, Now::read());
                        self.publish_coverage(&mut engine);
                        let _ = done.send(());
                    }
                    Message::Stop => return self.deliver(engine.flush()),
                }
            }
            let batch = engine.turn(quiet, Now::read());
            self.publish_coverage(&mut engine);
            self.deliver(batch);
        }
    }

    fn deliver(&mut self, batch: Vec<PathBuf>) {
        if !batch.is_empty() {
            catch_panic(|| (self.on_change)(batch));
        }
    }

    fn publish_coverage(&mut self, engine: &mut Engine) {
        let Some(coverage) = engine.take_coverage() else { return };
        let mut shared = self.coverage.lock().unwrap_or_else(PoisonError::into_inner);
        if *shared == coverage {
            return;
        }
        shared.clone_from(&coverage);
        drop(shared);
        for polled in coverage.polled.iter().filter(|polled| self.logged_causes.insert(polled.cause)) {
            log_polling(polled, &coverage);
        }
        catch_panic(|| (self.on_coverage)(&coverage));
    }
}

fn log_polling(Polled { path, cause }: &Polled, coverage: &Coverage) {
    let others = coverage.polled.iter().filter(|other| other.cause == *cause).count() - 1;
    let others = if others == 0 { String::new() } else { format!(" and {others} more") };
    let remedy = cause.remedy().map(|remedy| format!("; {remedy}")).unwrap_or_default();
    let message = format!("polling {path:?}{others}: {cause}{remedy}");
    if matches!(cause, PollCause::Requested | PollCause::Checkout) { info!("{message}") } else { warn!("{message}") }
}

fn catch_panic(callback: impl FnOnce()) {
    if catch_unwind(AssertUnwindSafe(callback)).is_err() {
        error!("a callback of the watcher panicked; watching goes on");
    }
}
