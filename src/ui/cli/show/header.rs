//! The lines above a session: what it is, how long it took, what it cost and how to resume it.

use std::io::Write;

use super::render::MAX_WIDTH;
use crate::app::{Overview, Transcript, View};
use crate::model::counted;
use crate::ui::cli::Context;
use crate::ui::cli::terminal::{BOLD, DIM, Out, clean_line, duration, local_time, one_line};

const SUBAGENTS_NAMED: usize = 8;

pub(super) fn write(transcript: &Transcript, view: &View, context: &Context, out: &mut Out) -> anyhow::Result<()> {
    let (session, overview, subagents) = (transcript.session(), transcript.overview()?, transcript.subagents()?);
    let width = out.width().unwrap_or(MAX_WIDTH);
    writeln!(out, "{}", out.paint(BOLD, one_line(session.title.as_deref().unwrap_or("Untitled"), width)))?;

    let cwd = session.cwd.as_ref().map(|cwd| context.pretty(cwd.as_ref())).or(session.project.clone());
    let mut lines = vec![
        facts([Some(session.agent.clone()), Some(session.id.clone()), cwd, session.git_branch.clone()]),
        facts(totals(&overview)),
    ];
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
    if !session.on_disk {
        lines.push("Its transcript is gone; `wakelog restore` writes it back.".to_owned());
    }
    if session.parent_id.is_none()
        && let Ok(id) = shlex::try_quote(view.short_id(&session.id)?)
    {
        lines.push(format!(
            "Resume with: wakelog resume {id}{}",
            if overview.is_resumable { "" } else { " --in AGENT" }
        ));
    }
    for line in lines.iter().filter(|line| !line.is_empty()) {
        for part in textwrap::wrap(&clean_line(line), out.width().unwrap_or(usize::MAX)) {
            writeln!(out, "{}", out.paint(DIM, part))?;
        }
    }
    Ok(())
}

fn totals(overview: &Overview) -> [Option<String>; 3] {
    let time = overview.period.zip(overview.active).map(|((first, last), active)| match last.duration_since(first) {
        whole if whole > active => format!("{} active over {}", duration(active), duration(whole)),
        _ => duration(active),
    });
    [overview.period.map(|(first, _)| local_time(first)), time, Some(counted(overview.turns, "turn"))]
}

fn facts(facts: impl IntoIterator<Item = Option<String>>) -> String {
    facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
