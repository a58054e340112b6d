//! Reads the text of edits back from their calls and results.

use super::FullResults;
use crate::agents;
pub(crate) use crate::agents::edits::unified as edits_in_diff;
use crate::model::{Applied, CallKind, CallStatus, Change, DiffLine, Edit, FileDiff, Hunk, LineCounts, Operation};
use crate::store::{FileEdit, Result, StepId, Store, ToolCall};

impl ToolCall {
    /// The edits that the call asks for, whatever came of it.
    pub(crate) fn edits(&self) -> Vec<Edit> {
        edits_in_input(self.kind, &self.name, self.target.as_deref(), self.input())
    }
}

pub(crate) fn edits_in_input(kind: CallKind, name: &str, target: Option<&str>, input: &str) -> Vec<Edit> {
    agents::edits::in_call(kind, name, target, &serde_json::from_str(input).unwrap_or_default())
}

pub(crate) struct EditReader<'a> {
    store: &'a Store,
    results: FullResults<'a>,
    /// The last call that was read, since one may change many files.
    last: Option<(StepId, ToolCall, Vec<Edit>)>,
}

impl<'a> EditReader<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, results: FullResults::new(store), last: None }
    }

    /// The change as the call's input has it.
    pub fn asked(&mut self, edit: &FileEdit) -> Result<Change> {
        if self.last.as_ref().is_none_or(|(step, ..)| *step != edit.step) {
            self.last = self.store.call(edit.step)?.map(|call| {
                let edits = call.edits();
                (edit.step, call, edits)
            });
        }
        let found = self.last.as_ref().and_then(|(.., edits)| edits.get(edit.number));
        Ok(found.map(|found| found.change.clone()).unwrap_or_default())
    }

    /// The change in its place in the file, if the result recorded that. It is slower, since it reads the original.
    pub fn made(&mut self, edit: &FileEdit) -> Result<Change> {
        let asked = self.asked(edit)?;
        let Some((_, call, _)) = self.last.as_ref().filter(|_| edit.has_result_text) else { return Ok(asked) };
        Ok(as_applied(asked, self.results.applied(call)?))
    }
}

/// The diffs of one call of an editing tool, whatever came of it. None if they would not say all that its input does.
///
/// With `results`, they are placed in the file where the result recorded that.
pub(crate) fn diffs_in(call: &ToolCall, results: Option<&mut FullResults>) -> Result<Vec<FileDiff>> {
    let edits = if call.kind == CallKind::Edit { call.edits() } else { Vec::new() };
    if edits.iter().any(|edit| edit.change == Change::Unknown && edit.operation != Operation::Delete) {
        return Ok(Vec::new());
    }
    let results = results.filter(|_| edits.len() == 1 && call.status == CallStatus::Ok);
    let applied = results.map(|results| results.applied(call)).transpose()?.flatten();
    let diff = |Edit { path, moved_from, operation, change }| {
        let is_overwrite = operation == Operation::Create && applied.is_some_and(|applied| !applied.is_new_file);
        FileDiff::new(
            path,
            moved_from,
            if is_overwrite { Operation::Change } else { operation },
            as_applied(change, applied),
        )
    };
    Ok(edits.into_iter().map(diff).collect())
}

fn as_applied(asked: Change, applied: Option<&Applied>) -> Change {
    let Some(applied) = applied else { return asked };
    // The agent may have done something other than it was asked, such as removing a line end too.
    let growth = applied.hunks.as_deref().map(LineCounts::of).and_then(LineCounts::growth);
    let rewrite = applied.earlier_content().and_then(|before| {
        let after = asked.apply_to(&before)?;
        let own_growth = after.lines().count().checked_signed_diff(before.lines().count())? as i64;
        growth.is_none_or(|growth| growth == own_growth).then_some(Change::Rewrite { before, after })
    });
    let recorded = || applied.hunks.clone().map(|hunks| Change::Hunks(with_tabs(hunks, &asked)));
    rewrite.or_else(recorded).unwrap_or(asked)
}

/// Claude Code's diff shows each leading tab as two spaces. The call's input tells whether the file has tabs.
fn with_tabs(mut hunks: Vec<Hunk>, asked: &Change) -> Vec<Hunk> {
    let has_tabs = |hunks: &[Hunk]| hunks.iter().flat_map(|hunk| &hunk.lines).any(|line| line.text.starts_with('\t'));
    if !has_tabs(&hunks) && has_tabs(&asked.clone().into_hunks()) {
        for DiffLine { text, .. } in hunks.iter_mut().flat_map(|hunk| &mut hunk.lines) {
            let tabs = (text.len() - text.trim_start_matches("  ").len()) / 2;
            text.replace_range(..tabs * 2, &"\t".repeat(tabs));
        }
    }
    hunks
}
