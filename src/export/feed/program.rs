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

/// How long a command may go on after the word to stop. One that finishes is not run twice.
const LAST_CHANCE: Duration = Duration::from_secs(1);

/// How much of a quiet command's standard error goes into the report of its failure.
const COMPLAINT_BYTES: usize = 300;

pub(crate) struct Program {
    command: Command,
    time_limit: Duration,
    is_quiet: bool,
}

impl Program {
    /// It writes where this process does.
    pub fn new(command: Command, timeout: Option<Duration>) -> Self {
        Self { command, time_limit: timeout.unwrap_or(TIME_LIMIT), is_quiet: false }
    }

    /// Its output is dropped, but for its last words if it fails.
    pub fn quiet(self) -> Self {
        Self { is_quiet: true, ..self }
    }
}

impl Sink for Program {
    // Each event is read just before its run, so that none is stale or forgotten by then.
    const BATCH: usize = 1;

    fn take(&mut self, events: &[Event], commits: &CommitWaiter) -> anyhow::Result<bool> {
        let name = self.command.get_program().to_string_lossy().into_owned();
        let stopped_at = OnceCell::new();
        let stop = || commits.is_stopped() && stopped_at.get_or_init(Instant::now).elapsed() > LAST_CHANCE;
        for event in events {
            let run = Run {
                input: &(serde_json::to_string(event)? + "\n").into_bytes(),
                time_limit: self.time_limit,
                stop: &stop,
                capture: self.is_quiet.then_some(COMPLAINT_BYTES),
            };
            // As text, since an `io::Error` means that our own output has failed.
            let outcome = run
                .run(&mut self.command)
                .map_err(|error| anyhow!("cannot run {name}: {error}; name a program, since no shell is used"))?;
            match outcome.end {
                End::Stopped => return Ok(false),
                end if end.is_success() => {}
                end => {
                    let complaint = String::from_utf8_lossy(&outcome.stderr);
                    let last_words = complaint.trim().lines().last().map(|it| format!(": {it}"));
                    bail!("{name} {end} on event {}{}", event.seq, last_words.unwrap_or_default())
                }
            }
        }
        Ok(true)
    }
}
