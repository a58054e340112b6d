//! Finds content that a document has lost, although the document as a whole may have grown.
//!
//! Rows cannot show such a loss, because much of a document yields none.

use std::collections::{BTreeMap, HashSet};

use serde_json::value::RawValue;

/// Each level scans its text again. A value below this depth is compared by its size.
const MAX_DEPTH: usize = 16;

/// A word such as a status may give way to one that is shorter by this much.
const SLACK_BYTES: usize = 16;

/// Whether a record of `old` has vanished from `new`, or a text in it was blanked or shortened. Both must be JSON.
pub(super) fn has_lost_content(old: &[u8], new: &[u8]) -> bool {
    let text = |bytes| str::from_utf8(bytes).ok().map(str::trim);
    text(old).zip(text(new)).is_some_and(|(old, new)| old.starts_with(['{', '[']) && has_shrunk(old, new, 0))
}

fn has_shrunk(old: &str, new: &str, depth: usize) -> bool {
    if old == new || is_blank(old) {
        return false;
    }
    let by_parts = match old.bytes().next() {
        Some(b'{') if depth < MAX_DEPTH => object_has_shrunk(old, new, depth + 1),
        Some(b'[') if depth < MAX_DEPTH => array_has_shrunk(old, new, depth + 1),
        _ => None,
    };
    by_parts.unwrap_or_else(|| is_blank(new) || old.len() > new.len() + SLACK_BYTES)
}

/// Numbers and flags hold no content.
fn is_blank(value: &str) -> bool {
    !value.starts_with(['"', '[', '{']) || value.len() <= 2
}

fn object_has_shrunk(old: &str, new: &str, depth: usize) -> Option<bool> {
    let fields = |text| serde_json::from_str::<BTreeMap<String, &RawValue>>(text).ok();
    let (old, new) = (fields(old)?, fields(new)?);
    Some(old.iter().any(|(name, old)| {
        let (old, new) = (old.get(), new.get(name).map_or("null", |new| new.get()));
        // Another record has taken this one's place.
        name == "id" && old != new || has_shrunk(old, new, depth)
    }))
}

/// The items that differ are paired in order.
fn array_has_shrunk(old: &str, new: &str, depth: usize) -> Option<bool> {
    let items = |text| serde_json::from_str::<Vec<&RawValue>>(text).ok();
    let (old, new) = (items(old)?, items(new)?);
    let common = old.iter().zip(&new).take_while(|(old, new)| old.get() == new.get()).count();
    let (old, new) = (&old[common..], &new[common..]);
    let mut revised = absent_from(old, new).into_iter();
    Some(absent_from(new, old).into_iter().any(|old| has_shrunk(old, revised.next().unwrap_or("null"), depth)))
}

fn absent_from<'a>(others: &[&RawValue], items: &[&'a RawValue]) -> Vec<&'a str> {
    let others: HashSet<_> = others.iter().map(|item| item.get()).collect();
    items.iter().map(|item| item.get()).filter(|item| !others.contains(item)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_and_a_change_of_state_are_no_loss() {
        let old = r#"{"list":[{"id":"a","text":"He","state":"running","raw":"","n":100},{"id":"b"}]}"#;
        for (new, is_loss) in [
            (r#"{"list":[{"id":"a","text":"Hello","state":"done"},{"id":"b"},{"id":"c"}]}"#, false),
            (r#"{"list":[{"id":"a","text":"","state":"running"},{"id":"b"},{"id":"c"}]}"#, true),
            (r#"{"list":[{"id":"a","text":"He","state":"running"},{"id":"c","text":"more"}]}"#, true),
            (r#"{"other":1}"#, true),
        ] {
            assert_eq!(has_lost_content(old.as_bytes(), new.as_bytes()), is_loss, "{new}");
        }
    }
}
