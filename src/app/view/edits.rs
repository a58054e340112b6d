//! What sessions changed: files, commits and pull requests.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::{Transcript, View};
use crate::model::FileDiff;
use crate::query::{EditReader, GitActivity, git_activity, net_diffs};
use crate::store::{FileEdit, Session};

#[expect(dead_code, reason = "no interface lists a session's files or commits yet")]
impl View {
    /// Each file that each of the session's successful calls changed, in order. Its subagents' are not included.
    pub fn edits(&self, session: &Session) -> Result<Vec<FileEdit>> {
        Ok(self.masked(self.store.edits_of(session.row)?))
    }

    /// The commits and pull requests that the session made, in order.
    pub fn git_activity(&self, session: &Session) -> Result<GitActivity> {
        Ok(self.masked(git_activity(&self.store, session.row)?))
    }
}

impl Transcript<'_> {
    /// What the calls at these positions changed, file by file.
    pub fn diffs(&self, positions: RangeInclusive<u64>) -> Result<Vec<FileDiff>> {
        let (store, cwd) = (&self.view.store, self.session.cwd.as_deref());
        let edits = store.edits_of(self.session.row)?;
        let diffs = net_diffs(&mut EditReader::new(store), &edits, |edit| positions.contains(&edit.position))?;
        Ok(self.view.masked(diffs.into_iter().map(|diff| diff.relative_to(cwd)).collect()))
    }
}
