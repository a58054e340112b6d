//! `wakelog monitor`

use std::io::Write;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::terminal::{Out, clean_line, duration, tell};
use super::timeline::{offset, write_entry};
use super::{BadUsage, Context, Exit};
use crate::analysis::monitor::{self, Ending, Event, Level, Now, TimelineEvent, Watch};
use crate::app::settings::Seconds;
use crate::model::Digest;
use crate::sys::lock::Lock;

/// Watch one session for wasted effort, until it is clean or has closed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog monitor last --interval 300 --probe 'git diff --stat'")]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`
    id: String,
    /// The time between checks; new steps are also judged as they land [default: 900]
    #[arg(long, value_name = "SECONDS")]
    interval: Option<Seconds>,
    /// A shell command whose output is recorded at each prompt, and at least every 15 s
    #[arg(long, value_name = "COMMAND")]
    probe: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename = "summary")]
struct Summary<'a> {
    session_id: &'a str,
    entries: u64,
    duration_ms: u128,
    reason: Ending,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        if self.probe.as_ref().is_some_and(|probe| probe.trim().is_empty()) {
            return Err(BadUsage("--probe needs a command, such as 'git diff --stat'".to_owned()).into());
        }
        let mut limits = context.settings.monitor.limits();
        limits.interval = self.interval.map_or(limits.interval, |interval| interval.0);
        let (store, commits) = context.open_with_waiter(true)?;
        let session = store.find_session(&self.id)?;
        // An id is a transcript's word, so it does not go into a path.
        let lock = format!("monitor-{:016x}", Digest::of(&session.id).0);
        let _lock = Lock::take(store.path(), &lock, &format!("a monitor of session {}", session.id))?;

        let began = Instant::now();
        let watch = Watch::new(&store, &session, &context.settings.waste.0, limits, Timestamp::now())?;
        let id = clean_line(&session.id);
        tell(format_args!(
            "Monitoring {id}, with a check every {}.",
            duration(SignedDuration::try_from(limits.interval)?)
        ));
        let clock = || Now { elapsed: began.elapsed(), timestamp: Timestamp::now() };
        let mut entries = 0;
        let reason = monitor::run(watch, self.probe.as_deref(), commits, clock, |entry| {
            entries += 1;
            if context.json() { out.json(entry) } else { announce(entry, out) }?;
            out.flush()
        })?;

        let lasted = began.elapsed();
        if context.json() {
            out.json(&Summary { session_id: &session.id, entries, duration_ms: lasted.as_millis(), reason })?;
            return Ok(Exit::Success);
        }
        let why = match reason {
            Ending::Clean => "its checks were clean",
            Ending::Closed => "it has closed",
            Ending::Forgotten => "it was forgotten",
            Ending::Signal => "a signal came",
        };
        let (noun, lasted) = (if entries == 1 { "entry" } else { "entries" }, duration(lasted.try_into()?));
        writeln!(out, "Stopped monitoring session {id}, since {why}: {entries} {noun} in {lasted}.")?;
        Ok(Exit::Success)
    }
}

fn announce(entry: &TimelineEvent, out: &mut Out) -> std::io::Result<()> {
    match &entry.event {
        Event::Prompt { .. } => Ok(()),
        Event::Check(check) if check.level == Level::Quiet => Ok(()),
        Event::Probe { output, .. } => {
            writeln!(out, "{}  observed {} bytes", offset(entry), output.len())
        }
        Event::Check(_) | Event::Alert(_) => write_entry(entry, out),
    }
}
