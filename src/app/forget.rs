//! Removing sessions for good, and letting them back in.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;

use super::App;
use super::sync::Progress;
use crate::archive::ForgetSelection;
use crate::daemon;
use crate::query::usage::{forget_costs, limits};
use crate::store::{ForgetTarget, Session};
use crate::sync::sync_once;

/// What [`App::forget`] would remove, for a person to confirm.
pub(crate) struct ForgetPlan {
    /// The sessions that were selected.
    pub sessions: Vec<Session>,
    /// How many subagents go with them.
    pub subagents: usize,
    /// How many of the sessions and subagents have content that only the archive holds.
    pub only_copies: usize,
    fork_ids: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Forgotten {
    pub forgotten: Vec<ForgetTarget>,
    /// Sessions that still hold copies of what was forgotten.
    pub fork_ids: Vec<String>,
    pub freed_bytes: u64,
}

#[derive(Serialize)]
pub(crate) struct Unforgotten {
    pub session_id: String,
    /// Whether the transcript was found and stored again.
    pub synced: bool,
}

impl App {
    pub fn plan_forget(&self, selection: &ForgetSelection) -> Result<ForgetPlan> {
        let store = self.open()?;
        store.avoid_temporary_files()?;
        let sessions = selection.sessions(&store)?;
        let all = store.with_subagents(&ids(&sessions))?;
        Ok(ForgetPlan {
            subagents: all.len().saturating_sub(sessions.len()),
            only_copies: all.iter().filter(|session| session.is_only_copy).count(),
            fork_ids: store.forks_of(&all)?,
            sessions,
        })
    }

    /// An empty plan still finishes the wipe of an earlier `forget`.
    pub fn forget(&self, plan: ForgetPlan) -> Result<Forgotten> {
        let (store, ids) = (self.open_for_writing()?, ids(&plan.sessions));
        store.avoid_temporary_files()?;
        let size = store.size();
        let forgotten = if ids.is_empty() { Vec::new() } else { store.forget(&ids, Timestamp::now())? };
        let wiped = store.wipe();
        daemon::request_rescan(&self.config.database);
        forget_costs(&self.config.database)?;
        limits::forget(&self.config.database)?;
        wiped.context("the rows are gone, but their bytes are not wiped yet; the next sync tries again")?;
        Ok(Forgotten { forgotten, fork_ids: plan.fork_ids, freed_bytes: size.saturating_sub(store.size()) })
    }

    /// Lets a forgotten session be stored again, and looks for its transcript.
    pub fn unforget(&self, id: &str, progress: Progress) -> Result<Unforgotten> {
        let store = self.open_for_writing()?;
        let session_id = store.unforget(id, Timestamp::now())?;
        if self.config.may_sync() {
            sync_once(&store, self.config.sources()?, progress)?;
        }
        daemon::request_rescan(&self.config.database);
        let synced = store.find_session(&session_id).is_ok_and(|session| session.id == session_id);
        Ok(Unforgotten { session_id, synced })
    }
}

fn ids(sessions: &[Session]) -> Vec<String> {
    sessions.iter().map(|session| session.id.clone()).collect()
}
