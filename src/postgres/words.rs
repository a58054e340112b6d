//! The words of the server's full-text index, and queries for them.
//!
//! They are made here and not by PostgreSQL's parser, which would double the time of a push, keep paths and host
//! names whole, and fold case by the database's locale.

use super::value::Value;
use crate::query::Folded;
use crate::query::search::WordForm;

/// A `tsvector` holds at most 1 MB, and a word in it at most 2 kB.
const MAX_TEXT_BYTES: usize = 500_000;
const MAX_WORD_CHARACTERS: usize = 64;

pub(super) fn of_text(text: &str) -> Value {
    let text = Folded::new(&text[..text.floor_char_boundary(MAX_TEXT_BYTES)]);
    let mut words = Vec::from_iter(text.words().map(shortened));
    words.sort_unstable();
    words.dedup();
    // The binary form is a count, and then each word with a NUL and the number of its positions.
    let mut bytes = (words.len() as u32).to_be_bytes().to_vec();
    for word in words {
        bytes.extend_from_slice(word.as_bytes());
        bytes.extend([0; 3]);
    }
    Value::Words(Some(bytes))
}

/// A `tsquery` for the texts that have all of the form's words, in any order. A word has no quote to escape.
pub(super) fn query(form: &WordForm) -> String {
    let words = Vec::from_iter(Folded::new(&form.text).words().map(|word| format!("'{}'", shortened(word))));
    words.join(" & ") + if form.is_prefix && !words.is_empty() { ":*" } else { "" }
}

fn shortened(word: &str) -> &str {
    if word.len() <= MAX_WORD_CHARACTERS {
        return word;
    }
    word.char_indices().nth(MAX_WORD_CHARACTERS).map_or(word, |(end, _)| &word[..end])
}
