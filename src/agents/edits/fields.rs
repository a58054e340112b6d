//! Reads the input of an editing tool, under any agent's names for its fields.

use std::borrow::Cow;

use super::patch;
use crate::model::{Change, Edit, Hunk, JsonRef, Operation, Replacement};

const OLD_TEXT: &[&str] = &[
    "old_string",
    "oldString",
    "oldText",
    "old_text",
    "old_str",
    "oldStr",
    "original_content",
    "old",
    "before",
    "TargetContent",
    "Target",
];
const NEW_TEXT: &[&str] = &[
    "new_string",
    "newString",
    "newText",
    "new_text",
    "new_str",
    "new",
    "after",
    "newStr",
    "new_content",
    "ReplacementContent",
    "Replacement",
    "insert_text",
];
/// Lists of objects, each with an old and a new text.
const REPLACEMENTS: &[&str] = &["edits", "content", "ReplacementChunks"];
const REPLACES_ALL: &[&str] = &["replace_all", "replaceAll", "allow_multiple", "AllowMultiple"];
const PLACES: &[&str] = &["insert_line", "cell_idx", "StartLine", "ReplacementChunks"];
const CONTENT: &[&str] = &["content", "contents", "Content", "CodeContent", "file_text", "text"];
const PATCH: &[&str] = &["patch", "patchText", "input", "diff"];

const DELETING_TOOLS: &[&str] = &["Delete", "delete_file", "delete_path", "fileDeleted"];
/// Tools that change a file which exists. Their `content` may be a patch.
const CHANGING_TOOLS: &[&str] = &["editedExistingFile", "appliedDiff", "insertContent", "searchAndReplace"];
/// Its `content` may be a diff from an empty file.
const CREATING_TOOL: &str = "newFileCreated";

/// No tool has more fields than this.
const MAX_FIELDS: usize = 256;

/// An object's fields, split once. Each lookup in the JSON itself would pass over all its text again.
pub(super) struct Fields<'a> {
    whole: JsonRef<'a>,
    fields: Vec<(Cow<'a, str>, JsonRef<'a>)>,
}

impl<'a> Fields<'a> {
    pub fn of(whole: JsonRef<'a>) -> Self {
        Self { whole, fields: whole.fields().into_iter().flatten().take(MAX_FIELDS).collect() }
    }

    fn any(&self, names: &[&str]) -> impl Iterator<Item = JsonRef<'a>> {
        self.fields.iter().filter(|(name, _)| names.contains(&&**name)).map(|&(_, value)| value)
    }

    pub fn get(&self, name: &str) -> Option<JsonRef<'a>> {
        self.any(&[name]).next()
    }

    /// The string under any of these names.
    pub fn text(&self, names: &[&str]) -> Option<Cow<'a, str>> {
        self.any(names).find_map(JsonRef::as_str)
    }
}

pub(super) fn edits(tool: &str, path: Option<&str>, input: &Fields) -> Vec<Edit> {
    if let Some(files) = input.get("changes").and_then(JsonRef::fields) {
        return files.map(|(path, change)| listed_change(&path, change)).collect();
    }
    if let Some(files) = input.get("batchDiffs").and_then(JsonRef::items) {
        return files.filter_map(batched_change).collect();
    }
    if let Some(parts) = input.get("replacements").and_then(JsonRef::items) {
        let parts = parts.map(Fields::of);
        return parts.filter_map(|part| replacements(&part.text(&["filePath"])?, &part)).collect();
    }
    let is_changing = CHANGING_TOOLS.contains(&tool);
    let patch = input.whole.as_str().or_else(|| input.text(PATCH));
    let patch = patch.or_else(|| (is_changing || tool == CREATING_TOOL).then(|| input.text(CONTENT))?);
    if let Some(edits) = patch.as_deref().map(patch::envelope).filter(|edits| !edits.is_empty()) {
        return edits;
    }
    // Some editing tools can also show a file.
    let path = path.map(Cow::from).or_else(|| input.text(&["target_notebook"]));
    let Some(path) = path.as_deref().filter(|_| input.text(&["command"]).as_deref() != Some("view")) else {
        return Vec::new();
    };
    if DELETING_TOOLS.contains(&tool) {
        return vec![Edit::unknown(path, Operation::Delete)];
    }
    let edit = notebook_cell(path, input)
        .or_else(|| replacements(path, input))
        .or_else(|| insertion(tool, path, input))
        .or_else(|| patch::of_file(path, patch.as_deref()?))
        .or_else(|| {
            let operation = if is_changing { Operation::Change } else { Operation::Create };
            Some(Edit { operation, ..Edit::write(path, &input.text(CONTENT)?) })
        });
    vec![edit.unwrap_or_else(|| Edit::unknown(path, Operation::Change))]
}

fn replacements(path: &str, input: &Fields) -> Option<Edit> {
    let replacement = |part: &Fields| {
        let (new, old) = (part.text(NEW_TEXT)?.into(), part.text(OLD_TEXT).unwrap_or_default().into());
        Some(Replacement { old, new, is_everywhere: part.any(REPLACES_ALL).any(JsonRef::is_true) })
    };
    let listed = input.any(REPLACEMENTS).filter_map(JsonRef::items).flatten();
    // Kimi's `edit` is one such object or a list of them.
    let own = input.get("edit").into_iter().flat_map(|edit| edit.items().into_iter().flatten().chain([edit]));
    let listed = listed.chain(own);
    let parts: Vec<_> = listed.filter_map(|part| replacement(&Fields::of(part))).chain(replacement(input)).collect();
    match &parts[..] {
        [] => None,
        // Replacing nothing, at no place, is how these tools create a file.
        [only] if only.old.is_empty() && input.any(PLACES).all(JsonRef::is_null) => Some(Edit::write(path, &only.new)),
        _ => Some(Edit::new(path, Operation::Change, Change::Replacements(parts))),
    }
}

fn insertion(tool: &str, path: &str, input: &Fields) -> Option<Edit> {
    let is_insertion = tool == "fs_append" || matches!(input.text(&["command"]).as_deref(), Some("insert" | "append"));
    let text = input.text(CONTENT).filter(|_| is_insertion)?;
    Some(Edit::patch(path, Operation::Change, vec![Hunk::between_fragments("", &text)]))
}

/// The call has a cell's new source, and never its old one.
fn notebook_cell(path: &str, input: &Fields) -> Option<Edit> {
    let source = input.text(&["new_source"])?;
    let change = match input.text(&["edit_mode"]).as_deref() {
        Some("delete") => Change::Unknown,
        Some("insert") => Change::Hunks(vec![Hunk::between_fragments("", &source)]),
        _ => Change::Cell(source.into()),
    };
    Some(Edit::new(path, Operation::Change, change))
}

/// One file in Codex's report of a patch.
fn listed_change(path: &str, change: JsonRef) -> Edit {
    let content = change.get("content").as_str();
    let edit = match (change.get("type").as_str().as_deref(), content, change.get("unified_diff").as_str()) {
        (Some("add"), Some(content), _) => Edit::write(path, &content),
        (Some("add"), None, _) => Edit::unknown(path, Operation::Create),
        (Some("delete"), Some(content), _) => {
            Edit::patch(path, Operation::Delete, vec![Hunk::between_files(&content, "")])
        }
        (Some("delete"), None, _) => Edit::unknown(path, Operation::Delete),
        (_, _, Some(diff)) => Edit::patch(path, Operation::Change, patch::unified_hunks(&diff)),
        _ => Edit::unknown(path, Operation::Change),
    };
    match change.get("move_path").as_str() {
        Some(path) => edit.moved_to(&path),
        None => edit,
    }
}

/// One file in Roo Code's edit of several.
fn batched_change(file: JsonRef) -> Option<Edit> {
    let path = file.get("path").as_str()?;
    let parts = file.get("diffs").items().into_iter().flatten().filter_map(|part| part.get("content").as_str());
    let edit = patch::of_file(&path, &parts.collect::<Vec<_>>().join("\n"));
    let edit = edit.or_else(|| patch::of_file(&path, &file.get("content").as_str()?));
    Some(edit.unwrap_or_else(|| Edit::unknown(&path, Operation::Change)))
}
