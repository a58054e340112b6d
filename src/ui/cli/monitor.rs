//! `wakelog monitor`

use std::io::Write;

use serde::Serialize;

use super::terminal::{Out, clean_line, duration, eprint_line};
use super::timeline::{offset, write_entry};
use super::{Context, Exit};
use crate::app::{
    InvalidInput, Level, MonitorEvent, MonitorOptions, MonitorUpdate, Seconds, StopReason, TimelineEvent,
};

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
    reason: StopReason,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        if self.probe.as_ref().is_some_and(|probe| probe.trim().is_empty()) {
            return Err(InvalidInput("--probe needs a command, such as 'git diff --stat'".to_owned()).into());
        }
        let (_, commits) = context.read_with_waiter(true)?;
        let options = MonitorOptions { interval: self.interval.map(|interval| interval.0), probe: self.probe };
        let summary = context.app.monitor(&self.id, options, commits, |update| match update {
            MonitorUpdate::Started { session_id, interval } => {
                let interval = duration(interval.try_into().map_err(std::io::Error::other)?);
                eprint_line(format_args!("Monitoring {}, with a check every {interval}.", clean_line(session_id)));
                Ok(())
            }
            MonitorUpdate::Recorded(entry) => {
                if context.json() { out.json(entry) } else { write_if_notable(entry, out) }?;
                out.flush()
            }
        })?;

        let (session_id, entries, reason, lasted) =
            (&summary.session_id, summary.entries, summary.reason, summary.duration);
        if context.json() {
            out.json(&Summary { session_id, entries, duration_ms: lasted.as_millis(), reason })?;
            return Ok(Exit::Success);
        }
        let id = clean_line(session_id);
        let why = match reason {
            StopReason::Clean => "its checks were clean",
            StopReason::Closed => "it has closed",
            StopReason::Forgotten => "it was forgotten",
            StopReason::Signal => "a signal came",
        };
        let (noun, lasted) = (if entries == 1 { "entry" } else { "entries" }, duration(lasted.try_into()?));
        writeln!(out, "Stopped monitoring session {id}, since {why}: {entries} {noun} in {lasted}.")?;
        Ok(Exit::Success)
    }
}

fn write_if_notable(entry: &TimelineEvent, out: &mut Out) -> std::io::Result<()> {
    match &entry.event {
        MonitorEvent::Prompt { .. } => Ok(()),
        MonitorEvent::Check(check) if check.level == Level::Quiet => Ok(()),
        MonitorEvent::Probe { output, .. } => {
            writeln!(out, "{}  observed {} bytes", offset(entry), output.len())
        }
        MonitorEvent::Check(_) | MonitorEvent::Alert(_) => write_entry(entry, out),
    }
}
