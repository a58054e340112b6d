//! Reads the edits in a tool call, for every agent.
//!
//! Agents copy each other's tools, so an edit is recognised by the shape of its input. A new agent's tool needs only
//! the kind `Edit`, and its field names in `fields.rs` if they are new.

mod fields;
mod javascript;
mod patch;
mod shell;

use std::collections::HashMap;

use self::fields::Fields;
pub(crate) use self::patch::unified;
pub(super) use self::patch::unified_hunks;
use super::common::string_after;
use crate::model::shell::FOLDER_FIELDS;
use crate::model::{Applied, CallKind, CallResult, Change, Edit, Json, JsonRef, Operation};

/// Linux's `PATH_MAX`.
const MAX_PATH_BYTES: usize = 4096;

/// The edits that a call asks for, one for each file. They depend only on what a row keeps of the call, so their text
/// need not be stored twice. A relative path is within the folder that the agent was in.
pub(crate) fn in_call(kind: CallKind, name: &str, target: Option<&str>, input: &Json) -> Vec<Edit> {
    if !matches!(kind, CallKind::Edit | CallKind::Shell) {
        return Vec::new();
    }
    let fields = Fields::of(input.root());
    let script = input.as_str().filter(|text| name == "exec" && text.contains("tools."));
    let folder = match &script {
        Some(script) => string_after(script, "workdir:").or_else(|| string_after(script, "\"workdir\":")),
        None => fields.text(&FOLDER_FIELDS).map(String::from),
    };
    let edits = match (script.as_deref(), kind) {
        (Some(script), _) if kind == CallKind::Edit || target == Some(script) => {
            javascript::patches(script).iter().flat_map(|text| patch::envelope(text)).collect()
        }
        (_, CallKind::Edit) => fields::edits(name, target, &fields),
        _ => match fields
            .get("command")
            .and_then(JsonRef::items)
            .map(|words| words.filter_map(|it| it.as_str()).collect::<Vec<_>>())
        {
            Some(words) if words.len() == 2 && words[0] == "apply_patch" => patch::envelope(&words[1]),
            _ => target.map(shell::edits).unwrap_or_default(),
        },
    };
    let edits = edits.into_iter().map(|edit| edit.within(folder.as_deref().unwrap_or_default()));
    one_for_each_file(edits.filter(|edit| (1..=MAX_PATH_BYTES).contains(&edit.path.len())))
}

/// Takes what a result's wording says of its edit, unless the reader has found more.
pub(super) fn note_wording(result: &mut CallResult) {
    result.applied = result.applied.take().or_else(|| applied_in(result.text.as_deref()?).map(Box::new));
}

fn applied_in(text: &str) -> Option<Applied> {
    if text.starts_with("File created successfully") || text.starts_with("Successfully created and wrote") {
        return Some(Applied::new_file());
    }
    let is_update = text.starts_with("Successfully overwrote file")
        || text.starts_with("The file ") && text.lines().next()?.contains(" has been updated");
    is_update.then(|| Applied::to_existing_file(None, None))
}

fn one_for_each_file(edits: impl Iterator<Item = Edit>) -> Vec<Edit> {
    let (mut merged, mut places) = (Vec::<Edit>::new(), HashMap::new());
    for edit in edits {
        let place = *places.entry(edit.path.clone()).or_insert(merged.len());
        match merged.get_mut(place) {
            None => merged.push(edit),
            Some(earlier) if edit.operation == Operation::Change && matches!(edit.change, Change::Hunks(_)) => {
                let mut hunks = std::mem::take(&mut earlier.change).into_hunks();
                hunks.extend(edit.change.into_hunks());
                earlier.change = Change::Hunks(hunks);
            }
            Some(Edit { change: Change::Replacements(earlier), .. })
                if let Change::Replacements(more) = &edit.change =>
            {
                earlier.extend(more.iter().cloned());
            }
            Some(earlier) if earlier.operation == Operation::Delete && edit.operation == Operation::Create => {
                *earlier = Edit { operation: Operation::Change, ..edit };
            }
            Some(earlier) => *earlier = edit,
        }
    }
    merged
}
