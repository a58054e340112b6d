//! Fits text into a number of tokens. Each model has its own tokenizer, so the count is an estimate on the high side.

use crate::model::with_commas;

/// No estimate is lower than the text's length over this, so a budget of tokens also limits bytes.
const MAX_BYTES_PER_TOKEN: usize = 4;

/// The tokens that are left.
#[derive(Clone, Copy)]
pub(super) struct Budget(pub usize);

impl Budget {
    /// Pays for `text` if it fits, and returns whether it did.
    pub fn take(&mut self, text: &str) -> bool {
        let left = (text.len() <= self.0.saturating_mul(MAX_BYTES_PER_TOKEN)).then(|| self.0.checked_sub(tokens(text)));
        left.flatten().inspect(|&left| self.0 = left).is_some()
    }

    /// Pays for `render(text)`, leaving out the middle of `text` until that costs at most `limit`.
    pub fn take_shortened(&mut self, text: &str, limit: usize, render: impl Fn(&str) -> String) -> Option<String> {
        const MIN_BYTES: usize = 40;
        let limit = limit.min(self.0);
        let mut kept = text.len().min(limit.saturating_mul(MAX_BYTES_PER_TOKEN));
        while kept >= MIN_BYTES.min(text.len()) {
            let rendered = if kept == text.len() { render(text) } else { render(&without_middle(text, kept)) };
            let cost = tokens(&rendered);
            if cost <= limit {
                self.0 -= cost;
                return Some(rendered);
            }
            kept = (kept * limit / cost * 15 / 16).checked_sub(1)?;
        }
        None
    }
}

fn without_middle(text: &str, kept: usize) -> String {
    let (end, start) = (text.floor_char_boundary(kept * 2 / 3), text.ceil_char_boundary(text.len() - kept / 3));
    let left_out = with_commas(text[end..start].chars().count());
    format!("{}\n(… {left_out} characters left out …)\n{}", &text[..end], &text[start..])
}

/// Counts in twelfths of a token. A word is about one token, and each change of case or to a digit starts another.
pub(super) fn tokens(text: &str) -> usize {
    let (mut twelfths, mut before) = (0, ' ');
    for character in text.chars() {
        twelfths += match character {
            'a'..='z' if before.is_ascii_alphabetic() => 1,
            'A'..='Z' if before.is_ascii_uppercase() => 5,
            '0'..='9' if before.is_ascii_digit() => 6,
            ' ' => usize::from(before == ' '),
            _ if character.is_ascii() => 11,
            _ => [8, 18, 36][character.len_utf8().clamp(2, 4) - 2],
        };
        before = character;
    }
    twelfths.div_ceil(12).max(text.len().div_ceil(MAX_BYTES_PER_TOKEN))
}
