//! One run of the user's probe command. It has its own thread, so that checks continue meanwhile.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::Event;
use crate::sys::process::Run;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const OUTPUT_LIMIT: usize = 256 << 10;

/// Dropping it ends the command and discards its output.
pub(super) struct Probe {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<anyhow::Result<Event>>>,
}

impl Probe {
    /// Runs the command in this process's directory, not the session's. That path comes from an untrusted
    /// transcript, and a command such as `git diff` runs whatever its directory's configuration names.
    pub fn start(command: &str) -> Self {
        let (stop, command) = (Arc::new(AtomicBool::new(false)), command.to_owned());
        let stopped = stop.clone();
        Self { stop, thread: Some(std::thread::spawn(move || run_probe(&command, &stopped))) }
    }

    /// The probe's result, or `None` while it is running.
    pub fn outcome(&mut self) -> Option<anyhow::Result<Event>> {
        let thread = self.thread.take_if(|thread| thread.is_finished())?;
        Some(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        drop(self.thread.take().map(JoinHandle::join));
    }
}

fn run_probe(command: &str, stop: &AtomicBool) -> anyhow::Result<Event> {
    let run = Run {
        input: b"",
        time_limit: TIME_LIMIT,
        stop: &|| stop.load(Ordering::Relaxed),
        capture: Some(OUTPUT_LIMIT + 1),
    };
    let mut outcome = run.run(Command::new("/bin/sh").args(["-c", command])).context("the probe could not be run")?;
    let stderr = String::from_utf8_lossy(&outcome.stderr);
    let error_line = stderr.lines().find(|line| !line.trim().is_empty());
    let error_line = error_line.map(|line| format!(": {line:.200}")).unwrap_or_default();
    ensure!(outcome.end.is_success(), "the probe {}{error_line}", outcome.end);
    let truncated = outcome.stdout.len() > OUTPUT_LIMIT;
    outcome.stdout.truncate(OUTPUT_LIMIT);
    Ok(Event::Probe { output: String::from_utf8_lossy(&outcome.stdout).into_owned(), truncated })
}
