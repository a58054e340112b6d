//! Masks the strings of a JSON text, and leaves the rest of it as it is.

use std::borrow::Cow;
use std::ops::Range;

use super::{MASK, mask, rules, splice};

/// Valid JSON stays valid. Secrets are looked for in the decoded strings, and in the values of
/// fields with names such as `password`.
pub(super) fn mask_json(json: &str) -> Cow<'_, str> {
    let mut previous = 0..0;
    let changes = literals(json).filter_map(|literal| {
        let before = std::mem::replace(&mut previous, literal.clone());
        let field = (json[before.end..literal.start].trim() == ":").then(|| &json[before]);
        Some((literal.clone(), mask_literal(&json[literal], field)?))
    });
    splice(json, changes)
}

/// Masks a string literal, or returns `None` if it holds no secret. Both arguments include their quotes.
fn mask_literal(literal: &str, field: Option<&str>) -> Option<String> {
    let written = &literal[1..literal.len() - 1];
    let decoded = match written.contains('\\').then(|| serde_json::from_str::<String>(literal)) {
        None => Cow::Borrowed(written),
        Some(Ok(decoded)) => Cow::Owned(decoded),
        // A lone surrogate cannot be decoded. Masking the raw literal is safe, as no match ends inside an escape.
        Some(Err(_)) => return Some(mask(literal).into_owned()),
    };
    if field.is_some_and(|field| rules::is_secret_field(field.trim_matches('"'), &decoded)) {
        return Some(format!("\"{MASK}\""));
    }
    match mask(&decoded) {
        Cow::Borrowed(_) => None,
        Cow::Owned(masked) => Some(serde_json::Value::String(masked).to_string()),
    }
}

/// The byte ranges of the string literals, including their quotes.
fn literals(json: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at) = (json.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = at + memchr::memchr(b'"', &bytes[at..])?;
        at = start + 1;
        loop {
            at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
            if bytes[at - 1] == b'"' {
                return Some(start..at);
            }
            at += 1;
        }
    })
}
