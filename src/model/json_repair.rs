//! Mends JSON that is valid, but that serde_json refuses.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde_json::Value;
use serde_json::value::RawValue;

/// Well within the 128 levels that serde_json reads. Each costs a pass over what lies below it.
const DEPTH: usize = 64;

/// The value, with a string of its JSON in place of a number out of range and of what is nested
/// too deep. `None` if it is not JSON.
pub(crate) fn within_limits(json: &str) -> Option<Value> {
    limited(serde_json::from_str(json).ok()?, DEPTH)
}

fn limited(raw: &RawValue, depth: usize) -> Option<Value> {
    let json = raw.get();
    match json.bytes().next()? {
        b'{' | b'[' if depth == 0 => Some(json.into()),
        b'{' => {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
            fields.into_iter().map(|(name, field)| Some((name, limited(field, depth - 1)?))).collect()
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            items.into_iter().map(|item| limited(item, depth - 1)).collect()
        }
        _ => Some(serde_json::from_str(json).unwrap_or_else(|_| json.into())),
    }
}

/// JavaScript writes half of an emoji as an escape such as `\ud83d`, which no Rust string can hold.
pub(crate) fn without_lone_surrogates(mut text: Cow<'_, str>) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(br"\u"));
    let unit_at = |text: &str, at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix(r"\u")?, 16).ok();
    let mut from = 0;
    while let Some(at) = ESCAPE.find(&text.as_bytes()[from..]).map(|found| from + found) {
        from = at + 2;
        let is_escaped = || text.as_bytes()[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
        match unit_at(&text, at) {
            Some(0xd800..=0xdfff) if is_escaped() => {}
            Some(0xd800..=0xdbff) if matches!(unit_at(&text, at + 6), Some(0xdc00..=0xdfff)) => from = at + 12,
            Some(0xd800..=0xdfff) => text.to_mut().replace_range(at + 2..at + 6, "fffd"),
            _ => {}
        }
    }
    text
}
