//! The sessions that changed a file, and the sessions behind a commit.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::Serialize;

use super::{FileLines, View};
use crate::analysis::attribution::{Checkout, Evidence, sessions_behind, sessions_that_changed};
use crate::store::{Filter, Listed};
use crate::sys::git::{self, Git};

#[derive(Serialize)]
pub(crate) struct CommitSession {
    #[serde(flatten)]
    pub listed: Listed,
    pub evidence: Evidence,
}

impl View {
    /// Narrows a filter to the sessions that changed a file, or anything in a folder. It need not exist any more.
    pub fn having_changed(&self, path: &Path, filter: Filter) -> Result<Filter> {
        self.require_archive("for the sessions of a file")?;
        self.store.require_edits()?;
        let mut sessions = self.store.snapshot(|| sessions_that_changed(&self.store, path))?;
        // A text file's lines also lead to its earlier names, and to clones of another name.
        if let Ok(blame) = self.blame(&FileLines { path: path.to_owned(), lines: None }) {
            sessions.extend(blame.origins.iter().map(|origin| origin.session.row));
        }
        sessions.sort_unstable();
        sessions.dedup();
        Ok(Filter { sessions: Some(sessions), ..filter })
    }

    /// The sessions behind a commit of the checkout that this process runs in, the best supported first.
    pub fn sessions_behind(&self, revision: &str, filter: &Filter) -> Result<Vec<CommitSession>> {
        self.require_archive("for the sessions of a commit")?;
        self.store.require_edits()?;
        let folder = std::env::current_dir().context("cannot read the current directory")?;
        let git = Git::find(&folder)
            .with_context(|| format!("a commit needs its checkout, and {} is in none", folder.display()))?;
        let commit = git.commit(revision).map_err(|error| match error {
            git::Error::Refused(_) => anyhow!("{revision:?} names no commit in {}; see `git log`", git.root.display()),
            error => error.into(),
        })?;
        let checkout = Checkout::of(git.clone())?;
        self.store.snapshot(|| {
            let mut found = Vec::new();
            for (row, evidence) in sessions_behind(&self.store, (&checkout, &git), &commit)? {
                for session in
                    self.store.sessions(&Filter { sessions: Some(vec![row]), limit: None, ..filter.clone() })?
                {
                    found.push(CommitSession { listed: self.masked(self.store.with_totals(session, None)?), evidence });
                }
            }
            found.truncate(filter.limit.unwrap_or(usize::MAX));
            Ok(found)
        })
    }
}
