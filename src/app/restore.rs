//! Writing a session's files back, and checking that the archive could.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::App;
use super::resume::{NotResumable, finish_restore};
use crate::agents;
use crate::archive::{Destination, RestorePlan, Restored, Verdict, verify};
use crate::store::{Filter, Session, Store};
use crate::sync::Roots;

#[derive(Serialize)]
pub(crate) struct RestoredSession {
    session_id: String,
    pub files: Vec<Restored>,
    /// The shell command that resumes the session, if its agent can do that now.
    pub resume: Option<String>,
    /// Why there is no such command.
    pub not_resumable: Option<String>,
}

impl App {
    /// Restores into the agent's folders, or below `to`. A file that fails is reported in the result.
    pub fn restore(&self, id: &str, to: Option<&Path>, all_versions: bool) -> Result<RestoredSession> {
        let store = self.open()?;
        self.restore_session(&store, store.find_session(id)?, &self.destination(to)?, all_versions)
    }

    /// Restores the sessions that pass the filter, one at each step of the iterator, the most recently active first.
    pub fn restore_matching(
        &self,
        filter: &Filter,
        to: Option<&Path>,
        all_versions: bool,
    ) -> Result<impl Iterator<Item = Result<RestoredSession>>> {
        let (store, to) = (self.open()?, self.destination(to)?);
        let mut sessions = store.sessions(&Filter { limit: None, ..filter.clone() })?;
        // A subagent is restored with its parent.
        let ids: HashSet<_> = sessions.iter().map(|session| session.id.clone()).collect();
        sessions.retain(|session| session.parent_id.as_ref().is_none_or(|parent| !ids.contains(parent)));
        sessions.truncate(filter.limit.unwrap_or(usize::MAX));
        Ok(sessions.into_iter().map(move |session| self.restore_session(&store, session, &to, all_versions)))
    }

    pub(super) fn destination(&self, to: Option<&Path>) -> Result<Destination> {
        if let Some(folder) = to {
            return Ok(Destination::Below(self.config.absolute(folder)?));
        }
        let mut usual = Roots::default();
        agents::ALL.iter().for_each(|&agent| usual.add_current(agent, &self.config.environment));
        Ok(Destination::Agents { usual: usual.to_vec(), in_use: self.config.roots() })
    }

    fn restore_session(
        &self,
        store: &Store,
        session: Session,
        to: &Destination,
        all_versions: bool,
    ) -> Result<RestoredSession> {
        let plan = RestorePlan::new(store, &session, to)?;
        ensure!(!plan.is_empty(), "the archive holds no file of session {}; run `wakelog repair`", session.id);
        let resumption = self.resumption(&session, &plan, to);
        let mut files = plan.run(store, to, all_versions);
        let line = finish_restore(store, &session, to, resumption, &mut files)?
            .and_then(|launch| launch.shell_line().ok_or(NotResumable::NoCommand));
        let not_resumable = line.as_ref().err().map(ToString::to_string);
        Ok(RestoredSession { session_id: session.id, files, resume: line.ok(), not_resumable })
    }

    /// Checks the archive against itself and the files on disk. It never syncs, since the archive may be damaged.
    pub fn verify(&self) -> Result<Verdict> {
        // An empty file is an archive that was emptied, not one that has yet to be made.
        let store = if self.config.database.exists() { Store::read(&self.config.database)? } else { self.open()? };
        Ok(verify(&store, &self.config.sources()?, self.has_daemon()))
    }
}
