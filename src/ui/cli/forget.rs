//! `wakelog forget`

use std::io::Write;

use super::filters::{FilterArgs, explain_unknown_project};
use super::terminal::{Out, ask, bytes, clean_line, eprint_line, eprint_list, one_line, with_progress_bar};
use super::{Context, Exit};
use crate::app::{ForgetPlan, ForgetSelection, InvalidInput};
use crate::model::counted;

/// Remove sessions from the archive for good, and keep them out; the agent's files are not touched
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wakelog forget 4379d1bf\n  wakelog forget --project old-shop --until 2026-01-31\n  wakelog forget 4379d1bf --undo"
)]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`. Its subagents go with it
    #[arg(conflicts_with = "FilterArgs")]
    id: Option<String>,
    /// Every stored session that `exclude_projects` in the settings matches
    #[arg(long, conflicts_with_all = ["id", "FilterArgs"])]
    excluded: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Let a forgotten session be taken in again, if its transcript still exists
    #[arg(long, requires = "id")]
    undo: bool,
    #[command(flatten)]
    filters: FilterArgs,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        if self.id.is_none() && !self.excluded && self.filters.is_empty() {
            return Err(InvalidInput(
                "name a session, or choose some with --project, --agent, --since, --until or --excluded".to_owned(),
            )
            .into());
        }
        let filter = self.filters.resolve()?;
        explain_unknown_project(&context.read()?, &filter)?;
        let selection = match self.id {
            Some(id) if self.undo => return undo(&id, context, out),
            Some(id) => ForgetSelection::Id(id),
            None if self.excluded => ForgetSelection::InProjects(context.app.config().excluded_projects()?),
            None => ForgetSelection::Matching(filter),
        };
        let plan = context.app.plan_forget(&selection)?;
        if !self.yes && !plan.sessions.is_empty() && !confirm(&plan)? {
            eprint_line("Nothing was forgotten. To go ahead without being asked, pass --yes.");
            return Ok(Exit::Failure);
        }

        let summary = context.app.forget(plan)?;
        if context.json() {
            out.json(&summary)?;
            return Ok(Exit::Success);
        }
        let freed = (summary.freed_bytes > 0).then(|| format!(" and freed {}", bytes(summary.freed_bytes)));
        writeln!(out, "Forgot {}{}.", counted(summary.forgotten.len(), "session"), freed.unwrap_or_default())?;
        if !summary.fork_ids.is_empty() {
            writeln!(out, "These forks may still hold copies; forget them too if the text must go:")?;
            summary.fork_ids.iter().try_for_each(|fork| writeln!(out, "  {}", clean_line(fork)))?;
        }
        Ok(Exit::Success)
    }
}

fn confirm(plan: &ForgetPlan) -> anyhow::Result<bool> {
    let chosen = &plan.sessions;
    eprint_list(chosen.iter().map(|session| {
        format!("{}  {}", clean_line(&session.id), one_line(session.title.as_deref().unwrap_or_default(), 50))
    }));
    let subagents = match plan.subagents {
        0 => String::new(),
        more => format!(" and {}", counted(more, "subagent")),
    };
    let only_copies = match plan.only_copies {
        0 => String::new(),
        lost => format!(" The archive has the only copy of all or part of {lost}."),
    };
    Ok(ask(format_args!("Forget {}{subagents}?{only_copies}", counted(chosen.len(), "session")))?)
}

fn undo(id: &str, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
    let undone = with_progress_bar(|progress| context.app.unforget(id, progress))?;
    if context.json() {
        out.json(&undone)?;
    } else {
        let outcome =
            if undone.synced { "is in the archive again" } else { "will be taken in when a sync finds its transcript" };
        writeln!(out, "Session {} {outcome}.", clean_line(&undone.session_id))?;
    }
    Ok(Exit::Success)
}
