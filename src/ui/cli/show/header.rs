//! The lines above a session: what it is, how long it took, what it cost and how to resume it.

use std::io::Write;

use crate::app::{Changes, Overview, Transcript, View};
use crate::model::counted;
use crate::ui::cli::Context;
use crate::ui::cli::terminal::{BOLD, DIM, MAX_WIDTH, Out, clean_line, duration, joined, local_time, one_line};

const SUBAGENTS_NAMED: usize = 8;
const COMMITS_NAMED: usize = 12;
const MODELS_NAMED: usize = 4;

pub(super) fn write(transcript: &Transcript, view: &View, context: &Context, out: &mut Out) -> anyhow::Result<()> {
    let (session, overview, subagents) = (transcript.session(), transcript.overview()?, transcript.subagents()?);
    let width = out.width().unwrap_or(MAX_WIDTH);
    writeln!(out, "{}", out.paint(BOLD, one_line(session.title.as_deref().unwrap_or("Untitled"), width)))?;

    let cwd = session.cwd.as_ref().map(|cwd| context.pretty(cwd.as_ref())).or(session.project.clone());
    let mut lines = vec![
        joined(
            [
                session.person.clone(),
                Some(session.agent.clone()),
                Some(session.id.clone()),
                cwd,
                session.git_branch.clone(),
            ],
            " · ",
        ),
        joined(totals(&overview), " · "),
    ];
    lines.extend(changes(&overview.changes).iter().map(|line| one_line(line, width)));
    if let Some(parent) = &session.parent_id {
        lines.push(format!("A subagent of {parent}"));
    } else if let Some(source) = transcript.fork_source()? {
        lines.push(format!("A fork of {source}"));
    }
    for subagent in subagents.iter().take(SUBAGENTS_NAMED) {
        let title = subagent.title.as_deref().unwrap_or_default();
        lines.push(one_line(&format!("↳ {} {title}", view.short_id(&subagent.id)?), width));
    }
    if subagents.len() > SUBAGENTS_NAMED {
        lines.push(format!("↳ and {} more subagents", subagents.len() - SUBAGENTS_NAMED));
    }
    lines.extend(
        transcript.restore_command()?.map(|command| format!("Only in the archive; write it out with: {command}")),
    );
    lines.extend(transcript.resume_command()?.map(|command| format!("Resume with: {command}")));
    Ok(lines.iter().try_for_each(|line| out.paragraph(DIM, &clean_line(line)))?)
}

fn totals(overview: &Overview) -> [Option<String>; 5] {
    let time = overview.period.zip(overview.active).map(|((first, last), active)| match last.duration_since(first) {
        whole if whole > active => format!("{} active over {}", duration(active), duration(whole)),
        _ => duration(active),
    });
    let models = overview.models().take(MODELS_NAMED).map(|model| one_line(model, 60));
    [
        overview.period.map(|(first, _)| local_time(first)),
        time,
        Some(counted(overview.turns, "turn")),
        overview.cost.as_ref().map(|cost| cost.total.cost_text()),
        models.reduce(|all, next| all + ", " + &next),
    ]
}

fn changes(changes: &Changes) -> Vec<String> {
    let (earlier, latest) = changes.commits.split_at(changes.commits.len().saturating_sub(COMMITS_NAMED));
    let earlier = (!earlier.is_empty()).then(|| format!("{}, then:", counted(earlier.len(), "earlier commit")));

    let commits = latest.iter().map(|it| joined([Some("Commit"), it.hash.as_deref(), it.subject.as_deref()], " "));
    let requests =
        changes.pull_requests.iter().map(|it| joined([Some("Pull request"), Some(&it.url), it.title.as_deref()], " "));
    changes.files_summary().into_iter().chain(earlier).chain(commits).chain(requests).collect()
}
