//! Masks the strings of a JSON text, and leaves the rest of it as it is.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;
use serde_json::value::RawValue;

use super::names::Name;
use super::{MASK, hide, mask, rules, scan, shape, splice};

/// Valid JSON stays valid. Secrets are looked for in the decoded strings, and in the values of
/// fields with names such as `password`.
pub(super) fn mask_json(json: &str) -> Cow<'_, str> {
    let (mut previous, mut previous_value) = (0..0, None);
    let changes = literals(json).filter_map(|literal| {
        let before = std::mem::replace(&mut previous, literal.clone());
        let field = (json[before.end..literal.start].trim() == ":").then(|| json[before].trim_matches('"'));
        // In `{"name": "DB_PASSWORD", "value": "…"}`, the name is the value of the field before.
        let name = field.map(|field| {
            let label = previous_value.replace(json[literal.clone()].trim_matches('"'));
            label.filter(|_| field.eq_ignore_ascii_case("value")).unwrap_or(field)
        });
        Some((literal.clone(), mask_literal(&json[literal], name.unwrap_or_default())?))
    });
    splice(json, changes)
}

/// Masks a string literal with its quotes, or returns `None` if it holds no secret.
fn mask_literal(literal: &str, name: &str) -> Option<String> {
    let (written, hidden) = (&literal[1..literal.len() - 1], || format!("\"{MASK}\""));
    let decoded = match written.contains('\\').then(|| serde_json::from_str::<String>(literal)) {
        None => Cow::Borrowed(written),
        Some(Ok(decoded)) => Cow::Owned(decoded),
        // A lone surrogate cannot be decoded, so the literal is masked as written. That may split an escape.
        Some(Err(_)) => {
            let masked = format!("\"{}\"", mask(written));
            return Some(if serde_json::from_str::<&RawValue>(&masked).is_ok() { masked } else { hidden() });
        }
    };
    let masked = if Name::of(name).is_some_and(|name| name.is_secret(&decoded)) {
        return Some(hidden());
    } else if ["cookie", "set-cookie"].iter().any(|header| name.eq_ignore_ascii_case(header)) {
        mask(&hide(&decoded, rules::cookie_values(&decoded))).into_owned().into()
    } else if shape::is_harmless_name(name) {
        hide(&decoded, scan::find_by_rules(&decoded))
    } else {
        mask(&decoded)
    };
    (masked != decoded).then(|| Value::from(masked).to_string())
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
