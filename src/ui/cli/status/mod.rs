//! `wakelog status`

mod push;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use jiff::Timestamp;
use textwrap::Options;
use textwrap::WordSplitter::NoHyphenation;

use super::consumers::{state, waiting};
use super::terminal::{BAD, BOLD, DIM, GOOD, NOTE, Out, PLAIN, ago, bytes, clean_line, duration};
use super::{Context, Exit};
use crate::app::{DaemonStatus, LastDaemon, Status};
use crate::model::{ProblemKind, counted};

/// How many lines of a list are printed. `--json` has them all.
const SHOWN: usize = 10;

/// The indentation of a wrapped line, a little wider than a heading.
const WRAPPED: &str = "            ";

/// Say whether it is working: the daemon, the roots, and whatever was skipped
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog status --json | jq .bytes_behind")]
pub(super) struct Args {}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let status = context.app.status()?;
        context.warn(&status.warnings);
        if context.json() { out.json(&status) } else { write(&status, context, out) }?;
        Ok(Exit::Success)
    }
}

fn write(status: &Status, context: &Context, out: &mut Out) -> io::Result<()> {
    match &status.daemon {
        Some(running) => daemon(running, context, out)?,
        None => no_daemon(status.last_daemon.as_ref(), out)?,
    }
    settings(status, out)?;
    progress(status, out)?;
    archive(status, context, out)?;
    excluded(status, out)?;
    status.push.iter().try_for_each(|push| push::write(push, out))?;
    roots(status, context, out)?;
    watches(status, context, out)?;
    consumers(status, out)?;
    skipped(status, context, out)
}

/// A line under a heading, or under the last one if `heading` is empty.
fn line(out: &mut Out, heading: &str, text: impl Display) -> io::Result<()> {
    let (heading, text) = (format!("{} ", out.paint(BOLD, format!("{heading:9}"))), text.to_string());
    // A path is left whole, to be copied.
    let layout = Options::new(out.width().unwrap_or(usize::MAX)).break_words(false).word_splitter(NoHyphenation);
    writeln!(out, "{}", textwrap::fill(&text, layout.initial_indent(&heading).subsequent_indent(WRAPPED)))
}

fn daemon(daemon: &DaemonStatus, context: &Context, out: &mut Out) -> io::Result<()> {
    let DaemonStatus { pid, started_at, log, error, stuck_since, given_up, .. } = daemon;
    let Some(started_at) = started_at else {
        return line(out, "Daemon", format_args!("starting, pid {pid}"));
    };
    let (style, verdict, trouble) = match (error, stuck_since) {
        (Some(error), _) => (BAD, "failing", Some(format!("cannot write: {error}"))),
        (None, Some(since)) => {
            let waited = duration(Timestamp::now().duration_since(*since));
            (BAD, "stuck", Some(format!("changes have waited {waited}; check the roots' mounts, then restart it")))
        }
        (None, None) => (GOOD, "running", None),
    };
    let uptime = duration(Timestamp::now().duration_since(*started_at));
    line(out, "Daemon", format_args!("{}, pid {pid}, up {uptime}", out.paint(style, verdict)))?;
    for trouble in trouble.iter().chain(given_up) {
        line(out, "", out.paint(BAD, clean_line(trouble)))?;
    }
    log.iter().try_for_each(|log| line(out, "Log", context.pretty(Path::new(log))))
}

fn no_daemon(last: Option<&LastDaemon>, out: &mut Out) -> io::Result<()> {
    let remedy = "start it with `wakelog watch`, or for good with `wakelog service install`";
    line(out, "Daemon", format_args!("{}; {remedy}", out.paint(NOTE, "not running")))?;
    match last.map(|last| (last.stopped_at, &last.error)) {
        None => Ok(()),
        Some((None, _)) => line(out, "", "the last one was killed, or the machine went down"),
        Some((Some(at), None)) => line(out, "", format_args!("the last one stopped {}", ago(at))),
        Some((Some(at), Some(error))) => {
            line(out, "", out.paint(BAD, format!("the last one failed {}: {}", ago(at), clean_line(error))))
        }
    }
}

fn settings(status: &Status, out: &mut Out) -> io::Result<()> {
    let (Some(error), Some(DaemonStatus { pid, .. })) = (&status.settings_error, &status.daemon) else {
        return Ok(());
    };
    line(out, "Settings", out.paint(BAD, clean_line(error)))?;
    line(out, "", format_args!("the old ones are in force; once that is mended, `kill -HUP {pid}` reloads"))
}

fn watches(status: &Status, context: &Context, out: &mut Out) -> io::Result<()> {
    let Some(DaemonStatus { watches, max_watches, polled, started_at: Some(_), .. }) = &status.daemon else {
        return Ok(());
    };
    line(out, "Watches", format_args!("{watches} of {max_watches}"))?;
    for (index, polled) in polled.iter().take(SHOWN).enumerate() {
        line(
            out,
            if index == 0 { "Polled" } else { "" },
            format_args!("{}: {}", context.pretty(&polled.path), polled.cause),
        )?;
    }
    more(out, polled.len() as u64)?;
    let remedies: std::collections::BTreeSet<_> = polled.iter().filter_map(|polled| polled.cause.remedy()).collect();
    remedies.into_iter().try_for_each(|remedy| line(out, "", out.paint(NOTE, remedy)))
}

fn progress(status: &Status, out: &mut Out) -> io::Result<()> {
    let last =
        status.health.last_read_at.map_or_else(|| "nothing read yet".to_owned(), |at| format!("last read {}", ago(at)));
    let behind = match status.files_behind {
        0 if status.roots.iter().any(|root| root.unresponsive) => {
            out.paint(NOTE, "up to date in the roots that respond".to_owned())
        }
        0 => out.paint(GOOD, "up to date".to_owned()),
        files => out.paint(NOTE, format!("{} behind in {}", bytes(status.bytes_behind), counted(files as u64, "file"))),
    };
    line(out, "Progress", format_args!("{behind}; {last}"))
}

fn archive(status: &Status, context: &Context, out: &mut Out) -> io::Result<()> {
    let health = &status.health;
    line(out, "Archive", format_args!("{}, {}", context.pretty(&status.database), bytes(status.database_bytes)))?;
    let only_here = if health.sessions_only_here > 0 {
        format!("; the only copy of {}", health.sessions_only_here)
    } else {
        String::new()
    };
    line(
        out,
        "",
        format_args!(
            "{} from {} of transcripts{only_here}",
            counted(health.sessions, "session"),
            bytes(health.original_bytes)
        ),
    )?;
    status.risks.iter().try_for_each(|risk| line(out, "Warning", out.paint(NOTE, clean_line(&risk.message))))
}

fn excluded(status: &Status, out: &mut Out) -> io::Result<()> {
    if status.excluded_sessions == 0 {
        return Ok(());
    }
    let sessions = counted(status.excluded_sessions as u64, "stored session");
    let text = format!("`exclude_projects` matches {sessions}; remove what is stored with `wakelog forget --excluded`");
    line(out, "Excluded", out.paint(NOTE, text))
}

fn roots(status: &Status, context: &Context, out: &mut Out) -> io::Result<()> {
    let width = status.roots.iter().map(|root| root.agent.len()).max().unwrap_or(0);
    for (index, root) in status.roots.iter().enumerate() {
        let state = match root.unresponsive {
            true => out.paint(BAD, "not responding; check its mount").to_string(),
            false => counted(root.files as u64, "file"),
        };
        let text = format!("{:width$}  {}, {state}", root.agent, context.pretty(&root.path));
        line(out, if index == 0 { "Roots" } else { "" }, text)?;
    }
    if status.absent_agents.is_empty() {
        return Ok(());
    }
    line(out, "Absent", out.paint(DIM, status.absent_agents.join(" ")))
}

fn consumers(status: &Status, out: &mut Out) -> io::Result<()> {
    for (index, consumer) in status.consumers.iter().take(SHOWN).enumerate() {
        let text = format!("{}: {} waiting; {}", consumer.name, waiting(consumer), state(consumer));
        let style = if consumer.error.is_some() { BAD } else { PLAIN };
        line(out, if index == 0 { "Consumers" } else { "" }, out.paint(style, clean_line(&text)))?;
    }
    more(out, status.consumers.len() as u64)
}

fn skipped(status: &Status, context: &Context, out: &mut Out) -> io::Result<()> {
    let health = &status.health;
    let counts = [
        (health.failed_files, "unreadable file", ""),
        (health.damaged_lines, "damaged line", ""),
        (health.unknown_lines, "line", " of an unknown type"),
        (health.unfinished_files, "unfinished last line", ""),
        (health.refused_files, "file", " forgotten or excluded"),
    ];
    let named: Vec<_> = counts
        .iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, noun, rest)| counted(*count, noun) + rest)
        .collect();
    if named.is_empty() {
        return line(out, "Skipped", "nothing");
    }
    line(out, "Skipped", out.paint(NOTE, named.join(", ")))?;
    for problem in health.problems.iter().take(SHOWN) {
        let place = context.pretty(&problem.path) + &problem.line.map(|line| format!(":{line}")).unwrap_or_default();
        let kind = if problem.kind == ProblemKind::Unknown { "unknown " } else { "" };
        line(out, "", format_args!("{place}: {kind}{}", clean_line(&problem.detail)))?;
    }
    more(out, health.failed_files + health.damaged_lines + health.unknown_lines)
}

fn more(out: &mut Out, all: u64) -> io::Result<()> {
    match all.saturating_sub(SHOWN as u64) {
        0 => Ok(()),
        more => line(out, "", out.paint(DIM, format!("and {more} more; see --json"))),
    }
}
