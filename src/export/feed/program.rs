//! A sink that runs a command for each event.

use std::cell::OnceCell;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail};

use super::Sink;
use crate::store::CommitWaiter;
use crate::store::Event;
use crate::sys::process::{End, Run};

const TIME_LIMIT: Duration = Duration::from_secs(300);

/// How long a command may keep running after a stop request. One that finishes in time is not run again.
const STOP_GRACE: Duration = Duration::from_secs(1);

/// How much of a quiet command's standard error is included in its failure message.
const STDERR_BYTES: usize = 300;

pub(crate) struct Program {
    command: Command,
    time_limit: Duration,
    is_quiet: bool,
}

impl Program {
    /// The command inherits this process's standard output and error.
    pub fn new(command: Command, timeout: Option<Duration>) -> Self {
        Self { command, time_limit: timeout.unwrap_or(TIME_LIMIT), is_quiet: false }
    }

    /// Discards the command's output. If it fails, the last captured line of its standard error is reported.
    pub fn quiet(self) -> Self {
        Self { is_quiet: true, ..self }
    }
}

impl Sink for Program {
    // Each event is read just before its command runs, so it cannot be stale or already forgotten.
    const BATCH: usize = 1;

    fn take(&mut self, events: &[Event], commits: &CommitWaiter) -> anyhow::Result<bool> {
        let name = self.command.get_program().to_string_lossy().into_owned();
        let stopped_at = OnceCell::new();
        let stop = || commits.is_stopped() && stopped_at.get_or_init(Instant::now).elapsed() > STOP_GRACE;
        for event in events {
            let run = Run {
                input: &(serde_json::to_string(event)? + "\n").into_bytes(),
                time_limit: self.time_limit,
                stop: &stop,
                capture: self.is_quiet.then_some(STDERR_BYTES),
            };
            // Converted to text, because `is_fatal` treats an `io::Error` as a failure of our own output.
            let outcome = run
                .run(&mut self.command)
                .map_err(|error| anyhow!("cannot run {name}: {error}; name a program, since no shell is used"))?;
            match outcome.end {
                End::Stopped => return Ok(false),
                end if end.is_success() => {}
                end => {
                    let stderr = String::from_utf8_lossy(&outcome.stderr);
                    let last_line = stderr.trim().lines().last().map(|it| format!(": {it}"));
                    bail!("{name} {end} on event {}{}", event.seq, last_line.unwrap_or_default())
                }
            }
        }
        Ok(true)
    }
}
