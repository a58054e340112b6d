//! Turns edits into unified diffs, and joins those of one file where its content is known.

use std::collections::{HashMap, HashSet};

use super::EditReader;
use crate::model::{Change, FileDiff, Operation};
use crate::store::{FileEdit, History, Result, SessionId, Store};

/// Edits that follow on from each other in one file.
struct Section {
    path: String,
    moved_from: Option<String>,
    operation: Operation,
    change: Change,
}

/// The diff of one edit.
pub(crate) fn diff_of(reader: &mut EditReader, edit: &FileEdit) -> Result<FileDiff> {
    Ok(Section::of(edit, reader.made(edit)?).into_diff())
}

/// The edits of a session and its subagents, in order. A subagent's has the position of the session's last step before it.
pub(crate) fn edits_with_subagents(store: &Store, session: SessionId) -> Result<Vec<FileEdit>> {
    let (mut edits, mut delegated) = (store.edits_of(session, History::Own)?, Vec::new());
    for member in store.session_tree(session)?.into_iter().filter(|member| *member != session) {
        delegated.extend(store.edits_of(member, History::Own)?);
    }
    if !delegated.is_empty() {
        let steps = store.own_step_times(session)?;
        delegated.sort_by_key(|edit| edit.at);
        for edit in delegated {
            let before = steps.iter().rfind(|step| step.at.is_some() && step.at <= edit.at).or(steps.last());
            edits.push(FileEdit { position: before.map_or(0, |step| step.position), ..edit });
        }
        edits.sort_by_key(|edit| edit.position);
    }
    Ok(edits)
}

/// What the chosen edits changed, file by file. The others only supply earlier content.
///
/// A file has one diff if each edit began where the last one ended. It has several if its content is not known, or if
/// something else changed it in between, so that no diff shows what the session did not do.
pub(crate) fn net_diffs(
    reader: &mut EditReader,
    edits: &[FileEdit],
    is_chosen: impl Fn(&FileEdit) -> bool,
) -> Result<Vec<FileDiff>> {
    let end = edits.iter().rposition(&is_chosen).map_or(0, |last| last + 1);
    let paths: HashSet<_> = edits.iter().filter(|edit| is_chosen(edit)).map(earlier_path).collect();
    let (mut contents, mut places) = (HashMap::<&str, String>::new(), HashMap::new());
    let mut files: Vec<Vec<Section>> = Vec::new();
    for edit in edits[..end].iter().filter(|edit| paths.contains(&*edit.path) || is_chosen(edit)) {
        let known = contents.remove(earlier_path(edit));
        let change = in_known_content(reader.made(edit)?, edit.operation, known);
        if let Change::Rewrite { after, .. } | Change::Content(after) = &change
            && edit.operation != Operation::Delete
        {
            contents.insert(&edit.path, after.clone());
        }
        if is_chosen(edit) {
            let place = places.remove(earlier_path(edit)).unwrap_or(files.len());
            places.insert(&*edit.path, place);
            files.resize_with(files.len().max(place + 1), Vec::new);
            append(&mut files[place], Section::of(edit, change));
        }
    }
    let diffs = files.into_iter().flatten().filter(|section| !section.is_empty()).map(Section::into_diff);
    Ok(diffs.collect())
}

fn earlier_path(edit: &FileEdit) -> &str {
    edit.moved_from.as_ref().unwrap_or(&edit.path)
}

fn in_known_content(change: Change, operation: Operation, known: Option<String>) -> Change {
    let before = if operation == Operation::Create { Some(String::new()) } else { known };
    let Some(before) = before.filter(|_| !matches!(change, Change::Rewrite { .. })) else { return change };
    let after = if operation == Operation::Delete { Some(String::new()) } else { change.apply_to(&before) };
    after.map_or(change, |after| Change::Rewrite { before, after })
}

fn append(sections: &mut Vec<Section>, next: Section) {
    let Some(last) = sections.last_mut() else { return sections.push(next) };
    match (&mut last.change, next.change) {
        (Change::Rewrite { after: end, .. } | Change::Content(end), Change::Rewrite { before, after })
            if *end == before =>
        {
            *end = after;
        }
        (_, change) => return sections.push(Section { change, ..next }),
    }
    match (last.operation, next.operation) {
        (Operation::Create, Operation::Delete) => drop(sections.pop()),
        (Operation::Create, _) => last.path = next.path,
        (_, Operation::Delete) => {
            last.path = last.moved_from.take().unwrap_or(next.path);
            last.operation = Operation::Delete;
        }
        (_, Operation::Move) => {
            last.moved_from = last.moved_from.take().or(next.moved_from);
            (last.path, last.operation) = (next.path, Operation::Move);
        }
        (Operation::Delete, _) => last.operation = Operation::Change,
        _ => {}
    }
}

impl Section {
    fn of(edit: &FileEdit, change: Change) -> Self {
        Self { path: edit.path.clone(), moved_from: edit.moved_from.clone(), operation: edit.operation, change }
    }

    fn is_empty(&self) -> bool {
        self.operation == Operation::Change
            && matches!(&self.change, Change::Rewrite { before, after } if before == after)
    }

    fn into_diff(self) -> FileDiff {
        FileDiff::new(self.path, self.moved_from, self.operation, self.change)
    }
}
