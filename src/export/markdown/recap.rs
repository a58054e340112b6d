//! A period's work as Markdown, by project.

use std::io::{self, Write};

use super::escape::{code, plain, sentence};
use super::is_brief;
use crate::model::counted;
use crate::model::text::{duration, joined, local_time, one_line, prose_line};
use crate::query::recap::{ProjectRecap, Recap, SessionRecap, Sums};
use crate::query::{Commit, PullRequest, short_target};

const REQUESTS_NAMED: usize = 3;
const FILES_NAMED: usize = 6;
const COMMITS_NAMED: usize = 10;

pub(crate) fn write(recap: &Recap, out: &mut dyn Write) -> io::Result<()> {
    let day = |at| local_time(at).split(' ').next().unwrap_or_default().to_owned();
    // The end is not part of the period.
    let (first, last) =
        (day(recap.since), day(recap.until.saturating_sub(std::time::Duration::from_millis(1)).unwrap_or(recap.until)));
    writeln!(out, "# Recap of {}\n", if first == last { first } else { format!("{first} to {last}") })?;
    if recap.projects.is_empty() {
        return writeln!(out, "No session was active.");
    }
    writeln!(out, "{} · {}", counted(recap.projects.len(), "project"), sums(&recap.sums))?;
    if recap.omitted_sessions > 0 {
        writeln!(out, "\nThe limit leaves out {}.", counted(recap.omitted_sessions, "earlier session"))?;
    }
    for ProjectRecap { project, sums: totals, sessions } in &recap.projects {
        writeln!(out, "\n## {}\n\n{}", text(project.as_deref().unwrap_or("No project"), 80), sums(totals))?;
        sessions.iter().try_for_each(|session| write_session(session, out))?;
    }
    Ok(())
}

fn sums(sums: &Sums) -> String {
    let changes = [(sums.files_changed, "changed file"), (sums.commits, "commit")];
    let [files, commits] = changes.map(|(count, noun)| (count > 0).then(|| counted(count, noun)));
    let active = sums.active.duration().map(|active| format!("{} active", duration(active)));
    let cost = (sums.usage.total_tokens > 0).then(|| sums.usage.cost_text());
    joined([Some(counted(sums.sessions, "session")), active, cost, files, commits], " · ")
}

fn write_session(recap: &SessionRecap, out: &mut dyn Write) -> io::Result<()> {
    let SessionRecap { session, changes, requests, .. } = recap;
    writeln!(out, "\n### {}\n", text(session.title.as_deref().unwrap_or("Untitled"), 100))?;
    let facts = [
        Some(code(&recap.short_id)),
        Some(plain(&session.agent)),
        recap.active.bounds().map(|(first, _)| local_time(first)),
        recap.active.duration().map(duration),
        Some(counted(recap.turns, "turn")),
        (recap.usage.total_tokens > 0).then(|| recap.usage.cost_text()),
        session.git_branch.as_deref().map(|branch| code(&one_line(branch, 60))),
    ];
    writeln!(out, "{}\n", joined(facts, " · "))?;

    if let Some((first, later)) = requests.split_first() {
        writeln!(out, "- **Asked:** {}", text(&first.prompt, 300))?;
        // The requests that took the most work say best where the session went.
        let mut named: Vec<_> =
            later.iter().filter(|request| request.tool_calls > 0 && !is_brief(&request.prompt)).collect();
        named.sort_by_key(|request| std::cmp::Reverse(request.tool_calls));
        named.truncate(REQUESTS_NAMED);
        named.sort_by_key(|request| request.turn);
        named.iter().try_for_each(|request| writeln!(out, "- **Then:** {}", text(&request.prompt, 140)))?;
    }
    let state = recap.interruption.map(|state| format!("({state})"));
    let ending: Vec<_> = state.into_iter().chain(recap.reply.as_deref().map(|reply| text(reply, 300))).collect();
    if !ending.is_empty() {
        writeln!(out, "- **Ended:** {}", ending.join(" "))?;
    }
    if let Some(summary) = changes.files_summary() {
        let names = changes.files.iter().map(|file| code(&short_target(&file.path, session.cwd.as_deref(), 120)));
        writeln!(out, "- **{summary}:** {}", first_few(names, FILES_NAMED).join(", "))?;
    }
    if !changes.commits.is_empty() {
        writeln!(out, "- **{}:**", counted(changes.commits.len(), "commit"))?;
        first_few(changes.commits.iter().map(commit_line), COMMITS_NAMED)
            .iter()
            .try_for_each(|line| writeln!(out, "  - {line}"))?;
    }
    changes
        .pull_requests
        .iter()
        .try_for_each(|request| writeln!(out, "- **Pull request:** {}", pull_request_line(request)))
}

fn commit_line(commit: &Commit) -> String {
    let parts =
        [commit.hash.as_deref().map(code), commit.subject.as_deref().map(|subject| plain(&one_line(subject, 100)))];
    if parts == [None, None] { "(no subject is known)".to_owned() } else { joined(parts, " ") }
}

fn pull_request_line(request: &PullRequest) -> String {
    let title = request.title.as_deref().map(|title| format!(" {}", plain(&one_line(title, 100))));
    plain(&request.url) + &title.unwrap_or_default()
}

fn first_few(items: impl ExactSizeIterator<Item = String>, most: usize) -> Vec<String> {
    let more = items.len().checked_sub(most).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    items.take(most).chain(more).collect()
}

fn text(text: &str, width: usize) -> String {
    sentence(&prose_line(text, width))
}
