//! `wakelog sessions --commit`

use super::terminal::{Column, DIM, GOOD, NOTE, Out, Table, eprint_line, joined, local_time};
use super::{Context, Exit};
use crate::app::{CommitSession, Filter, View};
use crate::model::counted;

pub(super) fn run(
    revision: &str,
    filter: &Filter,
    view: &View,
    context: &Context,
    out: &mut Out,
) -> anyhow::Result<Exit> {
    let sessions = view.sessions_behind(revision, filter)?;
    if context.json() {
        out.json_lines(&sessions)?;
    } else if sessions.is_empty() {
        eprint_line("No session in the archive made this commit or wrote its lines.");
    } else {
        let mut table = Table::new([
            Column::text("ID").styled(NOTE),
            Column::text("AGENT").drop_order(2),
            Column::text("UPDATED").styled(DIM).drop_order(3),
            Column::text("EVIDENCE").styled(GOOD),
            Column::number("STEP").drop_order(1),
            Column::text("TITLE").shrinks_to(20),
        ]);
        for session in &sessions {
            table.add(cells(session, view)?);
        }
        table.write(out)?;
    }
    Ok(Exit::Success)
}

fn cells(CommitSession { listed, evidence }: &CommitSession, view: &View) -> anyhow::Result<Vec<String>> {
    let session = &listed.session;
    let reasons = [
        evidence.hash.then(|| "hash".to_owned()),
        evidence.subject.then(|| "subject".to_owned()),
        (evidence.lines > 0).then(|| format!("{} of {}", evidence.lines, counted(evidence.commit_lines, "line"))),
    ];
    let parent = session.parent_id.as_deref().map(|id| view.short_id(id)).transpose()?;
    let title = parent.map(|id| format!("(subagent of {id})")).into_iter().chain(session.title.clone());
    Ok(vec![
        view.short_id(&session.id)?.to_owned(),
        session.agent.clone(),
        session.listed_at().map(local_time).unwrap_or_default(),
        joined(reasons, ", "),
        evidence.position.to_string(),
        title.collect::<Vec<_>>().join(" "),
    ])
}
