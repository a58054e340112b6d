//! Repairs valid JSON that serde_json rejects.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde_json::value::RawValue;

use super::Json;

/// The deepest nesting to keep. serde_json allows 128 levels, but each level here parses its contents again.
const MAX_DEPTH: usize = 64;

/// Parses JSON, keeping out-of-range numbers and too deeply nested values as strings of their JSON text.
/// Returns `None` if the text is not JSON.
pub(crate) fn within_limits(json: &str) -> Option<Json> {
    parse_to_depth(serde_json::from_str(json).ok()?, MAX_DEPTH)
}

fn parse_to_depth(raw: &RawValue, depth: usize) -> Option<Json> {
    let (json, mut is_valid) = (raw.get(), true);
    // Members are written out one at a time, since a list of them takes many times the size of their text.
    let mut member = |raw| {
        let parsed = parse_to_depth(raw, depth - 1);
        is_valid = parsed.is_some();
        parsed
    };
    let parsed = match json.bytes().next()? {
        b'{' | b'[' if depth == 0 => Json::string(json),
        b'{' => {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
            Json::object(fields.into_iter().map_while(|(name, field)| Some((name, member(field)?))))
        }
        b'[' => Json::array(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map_while(member)),
        _ => serde_json::from_str(json).unwrap_or_else(|_| Json::string(json)),
    };
    is_valid.then_some(parsed)
}

/// Replaces unpaired surrogate escapes with U+FFFD. JavaScript writes half of an emoji as an escape
/// such as `\ud83d`, which no Rust string can hold.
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
