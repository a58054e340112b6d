//! Derives the text that goes into the full-text index.
//!
//! A change here needs a migration that rebuilds the index, or searches would miss older rows.

use std::borrow::Cow;

use crate::model::{Role, strings_in};

pub(crate) fn is_indexed(role: Role) -> bool {
    matches!(role, Role::User | Role::Command | Role::Task | Role::Answer | Role::Assistant)
}

/// The indexed words of a stored step. A call has no role, and its text is its input.
pub(super) fn of_step(role: Option<Role>, text: &str) -> Option<Cow<'_, str>> {
    match role {
        Some(role) => is_indexed(role).then(|| spaced(text)),
        None => Some(of_input(text).into()),
    }
}

/// The decoded string values of a call's input, one per line. In raw JSON, the `n` of `\n` would join the next word.
pub(super) fn of_input(input: &str) -> String {
    let strings = strings_in(input).fold(String::new(), |strings, text| strings + &text + "\n");
    match spaced(&strings) {
        Cow::Borrowed(_) => strings,
        Cow::Owned(spaced) => spaced,
    }
}

/// Puts spaces around each character of a script that is written without them, so that any substring can be
/// found as a phrase.
pub(super) fn spaced(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || !text.contains(is_unspaced) {
        return text.into();
    }
    let mut spaced = String::with_capacity(text.len() * 2);
    for character in text.chars() {
        if is_unspaced(character) {
            spaced.extend([' ', character, ' ']);
        } else {
            spaced.push(character);
        }
    }
    spaced.into()
}

/// Whether each character is indexed as a word: Thai, Lao, Burmese, Khmer, kana, Han and Hangul. Emoji are
/// included because SQLite treats the newer ones as letters.
pub(crate) fn is_unspaced(character: char) -> bool {
    matches!(character,
        '\u{0e00}'..='\u{0eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9f}' | '\u{1f000}'..='\u{1faff}' | '\u{20000}'..='\u{3134f}')
}
