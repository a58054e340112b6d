//! Puts the status into words, with a remedy for each fault.

use std::collections::BTreeSet;
use std::path::Path;

use anstyle::Style;
use jiff::Timestamp;

use super::style::{BAD, DIM, GOOD, Line, NOTE, PLAIN};
use crate::app::{Config, ConsumerStatus, DaemonStatus, LastDaemon, PushStatus, Status};
use crate::model::text::{ago, bytes, clean_line, duration};
use crate::model::{ProblemKind, counted};

/// How many lines of a list are given. JSON has them all.
const SHOWN: usize = 10;

/// A brief status of a healthy machine has no more lines than this.
const BRIEF_LINES: usize = 6;

const RESTART: &str = "it runs another version, or its program was replaced; restart it with `wakelog service install`, \
    or with `wakelog stop && wakelog watch`";

/// Each heading with its lines. Without `is_full`, what works is summed up or left out.
pub(super) fn sections(status: &Status, config: &Config, is_full: bool) -> Vec<(&'static str, Vec<Line>)> {
    let running = status.daemon.as_ref().filter(|daemon| daemon.started_at.is_some());
    let polled = running.map(|daemon| polled(daemon, config, is_full)).unwrap_or_default();
    let watches = running.filter(|_| is_full || !polled.is_empty());
    let watches = watches.map(|daemon| line(PLAIN, format!("{} of {}", daemon.watches, daemon.max_watches)));
    let daemon = status.daemon.as_ref().map_or_else(|| no_daemon(status.last_daemon.as_ref()), daemon);
    let log = running.filter(|_| is_full || daemon.len() > 1).and_then(|daemon| daemon.log.as_ref());
    let mut sections = vec![
        ("Daemon", daemon),
        ("Log", Vec::from_iter(log.map(|log| line(PLAIN, config.pretty(Path::new(log)))))),
        ("Settings", settings(status)),
        ("Progress", vec![progress(status)]),
        ("Archive", vec![archive(status, config)]),
        ("Warning", status.risks.iter().map(|risk| line(NOTE, &risk.message)).collect()),
        ("Excluded", Vec::from_iter(excluded(status))),
        ("Push", status.push.iter().flat_map(push).collect()),
        ("Roots", roots(status, config)),
        ("Looked in", if is_full { missing_roots(status, config) } else { Vec::new() }),
        ("Watches", Vec::from_iter(watches)),
        ("Polled", polled),
        ("Consumers", consumers(status, is_full)),
        ("Skipped", skipped(status, config, is_full)),
    ];
    let is_long = sections.iter().map(|(_, lines)| lines.len()).sum::<usize>() > BRIEF_LINES;
    if is_long && !is_full && status.roots.len() > 1 && status.roots.iter().all(|root| !root.unresponsive) {
        let agents = Vec::from_iter(status.files_by_agent().map(|(agent, _)| agent)).join(", ");
        let roots = sections.iter_mut().filter(|(heading, _)| *heading == "Roots");
        roots.for_each(|(_, lines)| {
            *lines = vec![[line(PLAIN, &agents), line(DIM, "; `--full` has their folders")].concat()]
        });
    }
    sections.retain(|(_, lines)| !lines.is_empty());
    sections
}

fn line(style: Style, text: impl AsRef<str>) -> Line {
    vec![(style, clean_line(text.as_ref()).into_owned())]
}

/// A verdict, and plain text after it.
fn judged(style: Style, verdict: impl AsRef<str>, rest: impl AsRef<str>) -> Line {
    [line(style, verdict), line(PLAIN, rest)].concat()
}

fn more(all: u64) -> Option<Line> {
    let more = all.checked_sub(SHOWN as u64).filter(|&more| more > 0)?;
    Some(line(DIM, format!("and {more} more; see `wakelog status --json`")))
}

fn daemon(daemon: &DaemonStatus) -> Vec<Line> {
    let DaemonStatus { pid, started_at, error, stuck_since, given_up, outdated, .. } = daemon;
    let Some(started_at) = started_at else { return vec![line(PLAIN, format!("starting, pid {pid}"))] };
    let (style, verdict, trouble) = match (error, stuck_since) {
        (Some(error), _) => (BAD, "failing", Some(format!("cannot write: {error}"))),
        (None, Some(since)) => {
            let waited = duration(Timestamp::now().duration_since(*since));
            (BAD, "stuck", Some(format!("changes have waited {waited}; check the roots' mounts, then restart it")))
        }
        (None, None) => (GOOD, "running", None),
    };
    let uptime = duration(Timestamp::now().duration_since(*started_at));
    let troubles = trouble.iter().chain(given_up).map(|trouble| line(BAD, trouble));
    let troubles = troubles.chain(outdated.then(|| line(NOTE, RESTART)));
    [judged(style, verdict, format!(", pid {pid}, up {uptime}"))].into_iter().chain(troubles).collect()
}

fn no_daemon(last: Option<&LastDaemon>) -> Vec<Line> {
    let remedy = "; start it with `wakelog watch`, or for good with `wakelog service install`";
    let last = last.map(|last| match (last.stopped_at, &last.error) {
        (None, _) => line(PLAIN, "the last one was killed, or the machine went down"),
        (Some(at), None) => line(PLAIN, format!("the last one stopped {}", ago(at))),
        (Some(at), Some(error)) => line(BAD, format!("the last one failed {}: {error}", ago(at))),
    });
    [judged(NOTE, "not running", remedy)].into_iter().chain(last).collect()
}

fn settings(status: &Status) -> Vec<Line> {
    let (Some(error), Some(DaemonStatus { pid, .. })) = (&status.settings_error, &status.daemon) else {
        return Vec::new();
    };
    let remedy = format!("the old ones are in force; once that is mended, `kill -HUP {pid}` reloads");
    vec![line(BAD, error), line(PLAIN, remedy)]
}

fn progress(status: &Status) -> Line {
    let last = status.health.last_read_at.map(|at| format!("; last read {}", ago(at)));
    let last = last.as_deref().unwrap_or("; nothing read yet");
    match status.files_behind {
        0 if status.roots.iter().any(|root| root.unresponsive) => {
            judged(NOTE, "up to date in the roots that respond", last)
        }
        0 => judged(GOOD, "up to date", last),
        files => judged(NOTE, format!("{} behind in {}", bytes(status.bytes_behind), counted(files, "file")), last),
    }
}

fn archive(status: &Status, config: &Config) -> Line {
    let health = &status.health;
    let only_here =
        (health.sessions_only_here > 0).then(|| format!("; the only copy of {}", health.sessions_only_here));
    let (file, size) = (config.pretty(&status.database), bytes(status.database_bytes));
    let (sessions, source) = (counted(health.sessions, "session"), bytes(health.original_bytes));
    line(PLAIN, format!("{file}, {size}: {sessions} from {source}{}", only_here.unwrap_or_default()))
}

fn excluded(status: &Status) -> Option<Line> {
    let sessions = counted(status.excluded_sessions, "stored session");
    let text = format!("`exclude_projects` matches {sessions}; remove what is stored with `wakelog forget --excluded`");
    (status.excluded_sessions > 0).then(|| line(NOTE, text))
}

fn push(push: &PushStatus) -> Vec<Line> {
    let (style, lag) = match push.changes_behind {
        None => (NOTE, "not pushed yet".to_owned()),
        _ if push.catching_up => (NOTE, "catching up".to_owned()),
        Some(0) => (GOOD, "up to date".to_owned()),
        Some(changes) => (NOTE, counted(changes, "change") + " behind"),
    };
    let last = push.pushed_at.map(|at| format!("; last pushed {}", ago(at))).unwrap_or_default();
    let refused = format!("{} refused; see the view `refused_rows`", counted(push.refused_rows, "row"));
    let refused = (push.refused_rows > 0).then(|| line(NOTE, refused));
    let error = push.error.as_ref().map(|error| line(BAD, format!("cannot push: {error}")));
    [[line(PLAIN, format!("{}: ", push.target)), judged(style, lag, last)].concat()]
        .into_iter()
        .chain(refused)
        .chain(error)
        .collect()
}

fn roots(status: &Status, config: &Config) -> Vec<Line> {
    let width = status.roots.iter().map(|root| root.agent.len()).max().unwrap_or(0);
    let roots = status.roots.iter().map(|root| {
        let state = match root.unresponsive {
            true => line(BAD, "not responding; check its mount"),
            false => line(PLAIN, counted(root.files, "file")),
        };
        [line(PLAIN, format!("{:width$}  {}, ", root.agent, config.pretty(&root.path))), state].concat()
    });
    roots.collect()
}

fn missing_roots(Status { missing_roots, .. }: &Status, config: &Config) -> Vec<Line> {
    let width = missing_roots.iter().map(|(agent, _)| agent.len()).max().unwrap_or(0);
    let agents = missing_roots.chunk_by(|one, next| one.0 == next.0).map(|roots| {
        let ((agent, first), others) = (&roots[0], roots.len() - 1);
        let more = if others == 0 { String::new() } else { format!(" and {others} more") };
        line(PLAIN, format!("{agent:width$}  {}{more}", config.pretty(first)))
    });
    agents.collect()
}

fn polled(DaemonStatus { polled, .. }: &DaemonStatus, config: &Config, is_full: bool) -> Vec<Line> {
    if !is_full && polled.iter().all(|polled| polled.cause.remedy().is_none()) {
        return Vec::new();
    }
    let folders = polled.iter().take(SHOWN).map(|it| line(PLAIN, format!("{}: {}", config.pretty(&it.path), it.cause)));
    let remedies: BTreeSet<_> = polled.iter().filter_map(|polled| polled.cause.remedy()).collect();
    folders.chain(more(polled.len() as u64)).chain(remedies.into_iter().map(|remedy| line(NOTE, remedy))).collect()
}

fn consumers(status: &Status, is_full: bool) -> Vec<Line> {
    if !is_full && status.consumers.iter().all(|consumer| consumer.error.is_none()) {
        return Vec::new();
    }
    let consumers = status.consumers.iter().take(SHOWN).map(|consumer| {
        let text = format!("{}: {} waiting; {}", consumer.name, waiting(consumer), state(consumer));
        line(if consumer.error.is_some() { BAD } else { PLAIN }, text)
    });
    consumers.chain(more(status.consumers.len() as u64)).collect()
}

fn skipped(status: &Status, config: &Config, is_full: bool) -> Vec<Line> {
    let health = &status.health;
    let counts = [
        (health.failed_files, "unreadable file", ""),
        (health.damaged_lines, "damaged line", ""),
        (health.unknown_lines, "line", " of an unknown type"),
        (health.unfinished_files, "unfinished last line", ""),
        (health.refused_files, "file", " forgotten or excluded"),
    ];
    let named = counts.iter().filter(|(count, ..)| *count > 0).map(|(count, noun, rest)| counted(*count, noun) + rest);
    let Some(named) = named.reduce(|all, next| all + ", " + &next) else {
        return Vec::from_iter(is_full.then(|| line(PLAIN, "nothing")));
    };
    if !is_full && health.failed_files + health.damaged_lines == 0 {
        let hint = if health.problems.is_empty() { "" } else { "; `--full` says where" };
        return vec![[line(NOTE, named), line(DIM, hint)].concat()];
    }
    let problems = health.problems.iter().take(SHOWN).map(|problem| {
        let place = config.pretty(&problem.path) + &problem.line.map(|line| format!(":{line}")).unwrap_or_default();
        let kind = if problem.kind == ProblemKind::Unknown { "unknown " } else { "" };
        line(PLAIN, format!("{place}: {kind}{}", problem.detail))
    });
    let more = more(health.failed_files + health.damaged_lines + health.unknown_lines);
    [line(NOTE, named)].into_iter().chain(problems).chain(more).collect()
}

pub(super) fn waiting(ConsumerStatus { waiting, .. }: &ConsumerStatus) -> String {
    format!("{waiting}{}", if *waiting == ConsumerStatus::MAX_WAITING { "+" } else { "" })
}

pub(super) fn state(ConsumerStatus { hook, pid, error, .. }: &ConsumerStatus) -> String {
    let state = match (error, pid) {
        (Some(error), _) => format!("failed: {error}"),
        (None, Some(pid)) => format!("running, pid {pid}"),
        (None, None) => "not running".to_owned(),
    };
    if *hook { format!("hook, {state}") } else { state }
}
