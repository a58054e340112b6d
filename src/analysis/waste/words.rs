//! Looking up words. A list of names is one string, with a space between them.

use serde_json::Value;

pub(super) fn is_among(names: &str, word: &str) -> bool {
    names.split(' ').any(|name| name == word)
}

/// The first of these fields that holds text.
pub(super) fn text_under<'a>(input: &'a Value, names: &str) -> Option<&'a str> {
    names.split(' ').find_map(|name| input.get(name)?.as_str())
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
