//! Word lookups. A list of names is one space-separated string.

use serde_json::Value;

pub(super) fn in_list(names: &str, word: &str) -> bool {
    names.split(' ').any(|name| name == word)
}

/// The first of these fields that holds text.
pub(super) fn first_text_field<'a>(input: &'a Value, names: &str) -> Option<&'a str> {
    names.split(' ').find_map(|name| input.get(name)?.as_str())
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
