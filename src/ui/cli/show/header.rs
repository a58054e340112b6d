//! The lines above a session: what it is, how long it took, what it cost and how to resume it.

use std::io::Write;

use super::render::MAX_WIDTH;
use crate::app::{Changes, Overview, Transcript, View};
use crate::model::counted;
use crate::ui::cli::Context;
use crate::ui::cli::terminal::{BOLD, DIM, Out, clean_line, duration, local_time, one_line};

const SUBAGENTS_NAMED: usize = 8;
const COMMITS_NAMED: usize = 12;
const MODELS_NAMED: usize = 4;

pub(super) fn write(transcript: &Transcript, view: &View, context: &Context, out: &mut Out) -> anyhow::Result<()> {
    let (session, overview, subagents) = (transcript.session(), transcript.overview()?, transcript.subagents()?);
    let width = out.width().unwrap_or(MAX_WIDTH);
    writeln!(out, "{}", out.paint(BOLD, one_line(session.title.as_deref().unwrap_or("Untitled"), width)))?;

    let cwd = session.cwd.as_ref().map(|cwd| context.pretty(cwd.as_ref())).or(session.project.clone());
    let mut lines = vec![
        facts([
            session.person.clone(),
            Some(session.agent.clone()),
            Some(session.id.clone()),
            cwd,
            session.git_branch.clone(),
        ]),
        facts(totals(&overview)),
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
    if !session.on_disk && !view.is_team() {
        lines.push("Its transcript is gone; `wakelog restore` writes it back.".to_owned());
    }
    if session.parent_id.is_none()
        && !view.is_team()
        && let Ok(id) = shlex::try_quote(view.short_id(&session.id)?)
    {
        lines.push(format!(
            "Resume with: wakelog resume {id}{}",
            if transcript.is_resumable() { "" } else { " --in AGENT" }
        ));
    }
    for line in lines.iter().filter(|line| !line.is_empty()) {
        for part in textwrap::wrap(&clean_line(line), out.width().unwrap_or(usize::MAX)) {
            writeln!(out, "{}", out.paint(DIM, part))?;
        }
    }
    Ok(())
}

fn totals(overview: &Overview) -> [Option<String>; 5] {
    let time = overview.period.zip(overview.active).map(|((first, last), active)| match last.duration_since(first) {
        whole if whole > active => format!("{} active over {}", duration(active), duration(whole)),
        _ => duration(active),
    });
    let cost = overview.cost.as_ref().filter(|cost| cost.total.responses > 0);
    let models =
        cost.iter().flat_map(|cost| &cost.models).filter_map(|used| Some(one_line(used.model.as_deref()?, 60)));
    [
        overview.period.map(|(first, _)| local_time(first)),
        time,
        Some(counted(overview.turns, "turn")),
        cost.map(|cost| cost.total.cost_text()),
        models.take(MODELS_NAMED).reduce(|all, next| all + ", " + &next),
    ]
}

fn changes(changes: &Changes) -> Vec<String> {
    let (earlier, latest) = changes.commits.split_at(changes.commits.len().saturating_sub(COMMITS_NAMED));
    let earlier = (!earlier.is_empty()).then(|| format!("{}, then:", counted(earlier.len() as u64, "earlier commit")));
    let words = |words: [Option<&str>; 3]| words.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let commits = latest.iter().map(|it| words([Some("Commit"), it.hash.as_deref(), it.subject.as_deref()]));
    let requests =
        changes.pull_requests.iter().map(|it| words([Some("Pull request"), Some(&it.url), it.title.as_deref()]));
    changes.files_summary().into_iter().chain(earlier).chain(commits).chain(requests).collect()
}

fn facts(facts: impl IntoIterator<Item = Option<String>>) -> String {
    facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
