//! Hides keys, tokens and passwords in text that leaves for a model, a file or a server.
//!
//! Mask a text before cutting it: half of a secret is harder to recognise than the whole.

mod json;
mod rules;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

pub(crate) use json::mask_json;
pub(crate) use rules::find;

/// What stands in a secret's place.
pub(crate) const MASK: &str = "[REDACTED]";

/// The text without its secrets. Masking it again changes nothing.
pub(crate) fn mask(text: &str) -> Cow<'_, str> {
    splice(text, find(text).into_iter().map(|secret| (secret, MASK)))
}

/// Replaces stretches that are in order and do not overlap.
fn splice<S: AsRef<str>>(
    text: &str,
    changes: impl IntoIterator<Item = (Range<usize>, S)>,
) -> Cow<'_, str> {
    let (mut changed, mut copied) = (String::new(), 0);
    for (stretch, replacement) in changes {
        changed.extend([&text[copied..stretch.start], replacement.as_ref()]);
        copied = stretch.end;
    }
    if copied == 0 { text.into() } else { (changed + &text[copied..]).into() }
}
