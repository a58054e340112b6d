//! Helpers for words and paths. A list of names is one space-separated string.

use std::path::Path;

use serde_json::Value;

use crate::model::CallKind;

/// How much of a command, path or prompt is quoted in a finding.
const MAX_QUOTED_BYTES: usize = 120;

pub(super) fn in_list(names: &str, word: &str) -> bool {
    names.split(' ').any(|name| name == word)
}

/// The first of these fields that holds text.
pub(super) fn first_text_field<'a>(input: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| input.get(name)?.as_str())
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Whether two paths may name one file: they are equal, or one is relative and ends the other.
pub(super) fn is_same_path(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|path| Path::new(path.trim_start_matches("./")));
    one.ends_with(other) || other.ends_with(one)
}

/// The start of a text's first line in backticks, short enough to fit in a sentence.
pub(super) fn quoted(text: &str) -> String {
    let text = text.trim_start_matches(['\\', '\n', ' ']);
    let line = text.trim().lines().next().unwrap_or_default();
    let kept = &line[..line.floor_char_boundary(MAX_QUOTED_BYTES)];
    format!("`{kept}{}`", if kept.len() < text.trim().len() { "…" } else { "" })
}

/// Whether a file is no part of the work: a script in the temporary folder, or an agent's plan.
pub(super) fn is_scratch(path: &str) -> bool {
    path.strip_prefix("/tmp/").is_some_and(|name| !name.contains('/'))
        || path.contains("/plans/") && path.ends_with(".md")
}

/// Names a call briefly.
pub(super) fn subject(kind: CallKind, tool: &str, target: Option<&str>) -> String {
    match (kind, target.filter(|target| !target.starts_with('{'))) {
        (CallKind::Read, Some(path)) => format!("a read of {}", quoted(file_name(path))),
        (CallKind::Edit, Some(path)) => format!("an edit of {}", quoted(file_name(path))),
        (CallKind::Search, Some(query)) => format!("a search for {}", quoted(query)),
        (_, target) => quoted(target.unwrap_or(tool)),
    }
}
