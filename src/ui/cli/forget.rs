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
use crate::query::usage::forget_rates;
use crate::store::{Filter, ForgetTarget, Session, Store};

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
    forgotten: Vec<ForgetTarget>,
    /// Sessions that still hold copies of what was forgotten.
    fork_ids: Vec<String>,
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
                "name a session, or choose some with --project, --agent, --since or --until".to_owned(),
            )
            .into());
        }
        let store = context.open()?;
        let chosen = match &self.id {
            Some(id) if self.undo => return undo(id, &store, context, out),
            Some(id) => named(id, &store)?,
            None => matching(&self.filters.resolve()?, &store)?,
        };
        let ids: Vec<String> = chosen.iter().map(|session| session.id.clone()).collect();
        let doomed = store.with_subagents(&ids)?;
        let fork_ids = store.forks_of(&doomed)?;
        if !self.yes && !ids.is_empty() && !confirm(&chosen, &doomed)? {
            tell("Nothing was forgotten. To go ahead without being asked, pass --yes.");
            return Ok(Exit::Failure);
        }

        let size = store.size();
        let forgotten = if ids.is_empty() { Vec::new() } else { store.forget(&ids, Timestamp::now())? };
        let wiped = store.wipe();
        daemon::request_rescan(&context.database);
        wiped.context("the rows are gone, but their bytes are not wiped yet; the next sync tries again")?;
        forget_rates(&context.database)?;
        let summary = Summary { forgotten, fork_ids, freed_bytes: size.saturating_sub(store.size()) };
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
        if !summary.fork_ids.is_empty() {
            writeln!(out, "These forks still hold copies; forget them too if the text must go:")?;
            summary.fork_ids.iter().try_for_each(|fork| writeln!(out, "  {}", clean_line(fork)))?;
        }
        Ok(Exit::Success)
    }
}

/// Nothing, for a session that is forgotten already.
fn named(id: &str, store: &Store) -> anyhow::Result<Vec<Session>> {
    let session = match store.find_session(id) {
        Err(error) if error.is_forgotten() => return Ok(Vec::new()),
        found => found?,
    };
    if let Some(host) = store.host_of(&session)? {
        anyhow::bail!("{} is part of the transcript of {host}; forget that session instead", session.id);
    }
    Ok(vec![session])
}

/// Filters take a session with its subagents or not at all, so that none is left with a part missing.
fn matching(filter: &Filter, store: &Store) -> anyhow::Result<Vec<Session>> {
    let mut chosen = Vec::new();
    for session in store.sessions(&Filter { limit: None, ..filter.clone() })? {
        let has_parent = session
            .parent_id
            .as_ref()
            .is_some_and(|parent| store.find_session(parent).is_ok_and(|found| found.id == *parent));
        let tree = store.with_subagents(std::slice::from_ref(&session.id))?;
        let is_recent = filter.until.is_some() && tree.iter().any(|member| member.updated_at >= filter.until);
        if !has_parent && !is_recent && store.host_of(&session)?.is_none() {
            chosen.push(session);
        }
    }
    chosen.truncate(filter.limit.unwrap_or(usize::MAX));
    Ok(chosen)
}

fn confirm(chosen: &[Session], doomed: &[ForgetTarget]) -> anyhow::Result<bool> {
    for session in chosen.iter().take(NAMED_IN_QUESTION) {
        tell(format_args!(
            "  {}  {}",
            clean_line(&session.id),
            one_line(session.title.as_deref().unwrap_or_default(), 50)
        ));
    }
    if chosen.len() > NAMED_IN_QUESTION {
        tell(format_args!("  and {} more", chosen.len() - NAMED_IN_QUESTION));
    }
    let subagents = match doomed.len().saturating_sub(chosen.len()) {
        0 => String::new(),
        more => format!(" and {}", counted(more as u64, "subagent")),
    };
    let only_copies = match doomed.iter().filter(|session| session.is_only_copy).count() {
        0 => String::new(),
        lost => format!(" The archive has the only copy of all or part of {lost}."),
    };
    write!(std::io::stderr(), "Forget {}{subagents}?{only_copies} [y/N] ", counted(chosen.len() as u64, "session"))?;
    let answer = std::io::stdin().lock().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn undo(id: &str, store: &Store, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
    let session_id = store.unforget(id, Timestamp::now())?;
    if context.may_sync() {
        sync_with_progress(context, store)?;
    }
    daemon::request_rescan(&context.database);
    let undone =
        Undone { synced: store.find_session(&session_id).is_ok_and(|session| session.id == session_id), session_id };
    if context.json() {
        out.json(&undone)?;
    } else {
        let outcome =
            if undone.synced { "is in the archive again" } else { "will be taken in when a sync finds its transcript" };
        writeln!(out, "Session {} {outcome}.", clean_line(&undone.session_id))?;
    }
    Ok(Exit::Success)
}
