//! `wakelog timeline`

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;

use super::terminal::{BAD, BOLD, DIM, NOTE, Out, clean, clean_line, eprint_line};
use super::{Context, Exit};
use crate::app::{Alert, Check, Level, MonitorEvent, Rate, TimelineEvent};
use crate::model::{counted, serialize_time};

/// As wide as an entry's time and kind.
const INDENT: &str = "                  ";

/// Show what a session's monitor recorded: prompts, checks, probe outputs and alerts
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wakelog timeline last\n  wakelog timeline last --trajectory")]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`
    id: String,
    /// Print only the checks, as one JSON array
    #[arg(long)]
    trajectory: bool,
    /// Include the session's earlier monitors, and not only its latest
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct Point<'a> {
    #[serde(serialize_with = "serialize_time")]
    timestamp: Timestamp,
    step_count: usize,
    waste_rate: Rate,
    top_pattern: Option<&'a str>,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        context.refresh()?;
        let entries = context.app.timeline(&self.id, self.all)?;
        if entries.is_empty() {
            eprint_line("This session has not been monitored; `wakelog monitor` does that.");
        }
        if self.trajectory {
            out.json(&entries.iter().filter_map(point).collect::<Vec<_>>())?;
        } else if context.json() {
            out.json_lines(&entries)?;
        } else {
            entries.iter().try_for_each(|entry| write_entry(entry, out))?;
        }
        Ok(Exit::Success)
    }
}

fn point(entry: &TimelineEvent) -> Option<Point<'_>> {
    let MonitorEvent::Check(Check { step_count, waste_rate, ref top_pattern, .. }) = entry.event else {
        return None;
    };
    Some(Point { timestamp: entry.timestamp, step_count, waste_rate, top_pattern: top_pattern.as_deref() })
}

pub(super) fn offset(entry: &TimelineEvent) -> String {
    let seconds = entry.at_ms / 1000;
    format!("+{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

pub(super) fn write_entry(entry: &TimelineEvent, out: &mut Out) -> io::Result<()> {
    let (style, kind, text) = match &entry.event {
        MonitorEvent::Prompt { text, .. } => (BOLD, "prompt", text.clone()),
        MonitorEvent::Check(check) if check.level == Level::Note => (NOTE, "note", describe_check(check)),
        MonitorEvent::Check(check) => (DIM, "check", describe_check(check)),
        MonitorEvent::Probe { output, .. } if output.trim().is_empty() => (DIM, "probe", "(no output)".to_owned()),
        MonitorEvent::Probe { output, truncated: true } => (DIM, "probe", format!("{output}\n(cut short)")),
        MonitorEvent::Probe { output, .. } => (DIM, "probe", output.clone()),
        MonitorEvent::Alert(alert) => (BAD, "alert", describe_alert(alert)),
    };
    let text = clean(text.trim_end()).replace('\n', &format!("\n{INDENT}"));
    writeln!(out, "{}  {}  {text}", offset(entry), out.paint(style, format!("{kind:6}")))
}

fn describe_check(check: &Check) -> String {
    let steps = counted(check.step_count, "step");
    let mut text =
        format!("{} of {steps} wasted, {:+.1} points from the baseline", check.waste_rate, check.change.0 * 100.0);
    text.extend(check.top_pattern.iter().map(|top| format!("; most by {top}")));
    if !check.emerging.is_empty() {
        text += &format!("; emerging: {}", check.emerging.join(", "));
    }
    text
}

fn describe_alert(alert: &Alert) -> String {
    let shares = alert.patterns.iter().map(|share| format!("{}: {}", share.name, counted(share.wasted_steps, "step")));
    let advice =
        if alert.failure.is_some() { alert.advice.clone() } else { format!("Tell the agent: {}", alert.advice) };
    let lines = [alert.message.clone()].into_iter().chain(shares).chain([advice]);
    lines.map(|line| format!("{}\n", clean_line(&line))).collect()
}
