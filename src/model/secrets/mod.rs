//! Hides keys, tokens and passwords in text that is sent to a model, a file or a server.
//!
//! Mask a text before cutting it: half of a secret is harder to recognise than the whole.

mod json;
#[cfg(test)]
mod kinds;
mod names;
mod partial;
mod rules;
mod scan;
mod shape;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;
use std::ops::Range;

use json::mask_json;

/// The text that replaces a secret.
const MASK: &str = "[REDACTED]";

/// Raise this when the rules find more, so that copies made under older rules are replaced.
pub(crate) const RULES_VERSION: u16 = 2;

/// Whether output masks secrets.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Secrets {
    Masked,
    Revealed,
}

impl Secrets {
    pub fn masked_unless(reveal: bool) -> Self {
        if reveal { Self::Revealed } else { Self::Masked }
    }

    pub fn text(self, text: &str) -> Cow<'_, str> {
        if self == Self::Masked { mask(text) } else { text.into() }
    }

    /// For an id, a name or a path. These often look random, so that alone does not mask them.
    pub fn name(self, name: &str) -> Cow<'_, str> {
        if self == Self::Masked { hide(name, scan::find_by_rules(name)) } else { name.into() }
    }

    /// Masks lines as one text, since a secret can span several. Each line that had any of it gets a mask.
    pub fn lines(self, lines: &[&str]) -> Vec<String> {
        let found = if self == Self::Masked { scan::find(&lines.join("\n")) } else { Vec::new() };
        let (mut secrets, mut start) = (&found[..], 0);
        let mask_line = |line: &&str| {
            let end = start + line.len();
            secrets = &secrets[secrets.partition_point(|secret| secret.end <= start)..];
            let within = secrets.iter().take_while(|secret| secret.start < end);
            let masked =
                hide(line, within.map(|secret| secret.start.saturating_sub(start)..secret.end.min(end) - start));
            start = end + 1;
            masked.into_owned()
        };
        lines.iter().map(mask_line).collect()
    }

    pub fn json(self, json: &str) -> Cow<'_, str> {
        if self == Self::Masked { mask_json(json) } else { json.into() }
    }
}

/// The parts of a text that masking would hide.
pub(crate) fn found_in(text: &str) -> impl Iterator<Item = &str> {
    scan::find(text).into_iter().map(|secret| &text[secret])
}

/// The text without its secrets. Masking it again changes nothing.
fn mask(text: &str) -> Cow<'_, str> {
    hide(text, scan::find(text))
}

fn hide(text: &str, secrets: impl IntoIterator<Item = Range<usize>>) -> Cow<'_, str> {
    splice(text, secrets.into_iter().map(|secret| (secret, MASK)))
}

/// Replaces ranges of the text. The ranges must be in order and must not overlap.
fn splice<S: AsRef<str>>(text: &str, changes: impl IntoIterator<Item = (Range<usize>, S)>) -> Cow<'_, str> {
    let (mut changed, mut copied) = (String::new(), 0);
    for (range, replacement) in changes {
        changed.extend([&text[copied..range.start], replacement.as_ref()]);
        copied = range.end;
    }
    if copied == 0 { text.into() } else { (changed + &text[copied..]).into() }
}
