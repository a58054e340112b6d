//! What a session changed, as diffs.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::Transcript;
use crate::model::FileDiff;
use crate::query::{EditReader, edits_with_subagents, net_diffs};

impl Transcript<'_> {
    /// What the calls at these positions changed, and the subagents that worked meanwhile, file by file.
    pub fn diffs(&self, positions: RangeInclusive<u64>) -> Result<Vec<FileDiff>> {
        let (store, cwd) = (&self.view.store, self.session.cwd.as_deref());
        store.require_edits()?;
        let edits = edits_with_subagents(store, self.session.row)?;
        let diffs = net_diffs(&mut EditReader::new(store), &edits, |edit| positions.contains(&edit.position))?;
        Ok(self.view.masked(diffs.into_iter().map(|diff| diff.relative_to(cwd)).collect()))
    }
}
