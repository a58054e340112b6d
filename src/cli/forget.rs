//! `wakelog forget`

use std::io::{BufRead, Write};

use anyhow::Context as _;
use jiff::Timestamp;
use serde::Serialize;

use super::filters::FilterArgs;
use super::sync::sync_with_progress;
use super::terminal::{Out, bytes, clean_line, one_line, tell};
use super::{BadUsage, Context, Exit};
use crate::daemon;
use crate::model::counted;
use crate::store::{Forgetting, Session, Store};

const NAMED_IN_QUESTION: usize = 20;

/// Remove sessions from the archive for good, and keep them out; the agent's files are not touched
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wakelog forget 4379d1bf\n  wakelog forget --project old-shop --until 2026-01-31\n  wakelog forget 4379d1bf --undo"
)]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`. Its subagents go with it
    #[arg(conflicts_with = "FilterArgs")]
    id: Option<String>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Let a forgotten session be taken in again, if its transcript still exists
    #[arg(long, requires = "id")]
    undo: bool,
    #[command(flatten)]
    filters: FilterArgs,
}

#[derive(Serialize)]
struct Summary {
    forgotten: Vec<Forgetting>,
    /// Sessions that still hold copies of what was forgotten.
    forks: Vec<String>,
    freed_bytes: u64,
}

#[derive(Serialize)]
struct Undone {
    session_id: String,
    /// Whether its transcript was found and taken in again.
    synced: bool,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        if self.id.is_none() && self.filters.is_empty() {
            return Err(BadUsage(
                "name a session, or choose some with --project, --agent, --since or --until"
                    .to_owned(),
            )
            .into());
        }
        let store = context.open()?;
        let chosen = match &self.id {
            Some(id) if self.undo => return undo(id, &store, context, out),
            Some(id) => match store.find_session(id) {
                // Asking again finishes a run that was cut short before it had wiped the free pages.
                Err(error) if error.is_forgotten() => Vec::new(),
                found => vec![found?],
            },
            None => store.sessions(&self.filters.resolve()?)?,
        };
        let ids = forgettable(&chosen, &store, self.id.is_some())?;
        let doomed = store.with_subagents(&ids)?;
        let forks = store.forks_of(&doomed)?;
        if !self.yes && !ids.is_empty() && !confirm(&chosen, &ids, doomed.len())? {
            tell("Nothing was forgotten. To go ahead without being asked, pass --yes.");
            return Ok(Exit::Failure);
        }

        let size = store.size();
        let forgotten =
            if ids.is_empty() { Vec::new() } else { store.forget(&ids, Timestamp::now())? };
        daemon::nudge(&context.database);
        if !ids.is_empty() || self.id.is_some() {
            store.scrub().context("the rows are gone, but their bytes could not be wiped; forget the same session again to finish")?;
        }
        let summary = Summary { forgotten, forks, freed_bytes: size.saturating_sub(store.size()) };
        if context.json() {
            out.json(&summary)?;
            return Ok(Exit::Success);
        }
        writeln!(
            out,
            "Forgot {} and freed {}.",
            counted(summary.forgotten.len() as u64, "session"),
            bytes(summary.freed_bytes)
        )?;
        if !summary.forks.is_empty() {
            writeln!(out, "These forks still hold copies; forget them too if the text must go:")?;
            summary.forks.iter().try_for_each(|fork| writeln!(out, "  {}", clean_line(fork)))?;
        }
        Ok(Exit::Success)
    }
}

/// Leaves out subagents whose lines lie in the transcript of a session that stays.
fn forgettable(chosen: &[Session], store: &Store, is_named: bool) -> anyhow::Result<Vec<String>> {
    let mut ids = Vec::new();
    for session in chosen {
        match store.host_of(session)? {
            None => ids.push(session.id.clone()),
            Some(host) if is_named => anyhow::bail!(
                "{} is part of the transcript of {host}; forget that session instead",
                session.id
            ),
            Some(_) => {}
        }
    }
    Ok(ids)
}

fn confirm(chosen: &[Session], ids: &[String], with_subagents: usize) -> anyhow::Result<bool> {
    for session in chosen.iter().take(NAMED_IN_QUESTION) {
        let warning = if session.on_disk { "" } else { " (the only copy)" };
        tell(format_args!(
            "  {}  {}{warning}",
            clean_line(&session.id),
            one_line(session.title.as_deref().unwrap_or_default(), 50)
        ));
    }
    if chosen.len() > NAMED_IN_QUESTION {
        tell(format_args!("  and {} more", chosen.len() - NAMED_IN_QUESTION));
    }
    let subagents = match with_subagents.saturating_sub(ids.len()) {
        0 => String::new(),
        more => format!(" and {}", counted(more as u64, "subagent")),
    };
    let only_copies = match chosen.iter().filter(|session| !session.on_disk).count() {
        0 => String::new(),
        lost => format!(" No transcript is left of {lost}, so that cannot be undone."),
    };
    write!(
        std::io::stderr(),
        "Forget {}{subagents}?{only_copies} [y/N] ",
        counted(ids.len() as u64, "session")
    )?;
    let answer = std::io::stdin().lock().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn undo(id: &str, store: &Store, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
    let session_id = store.unforget(id, Timestamp::now())?;
    if context.may_sync() {
        sync_with_progress(context, store)?;
    }
    daemon::nudge(&context.database);
    let undone = Undone {
        synced: store.find_session(&session_id).is_ok_and(|session| session.id == session_id),
        session_id,
    };
    if context.json() {
        out.json(&undone)?;
    } else {
        let outcome = if undone.synced {
            "is in the archive again"
        } else {
            "will be taken in when a sync finds its transcript"
        };
        writeln!(out, "Session {} {outcome}.", clean_line(&undone.session_id))?;
    }
    Ok(Exit::Success)
}
