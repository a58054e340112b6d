//! Finds the words and names that a typo may stand for.

use std::ops::RangeInclusive;

use crate::store::{Result, Vocabulary};

/// A shorter word is one edit from too many others. A longer one was pasted, and comparing it would be slow.
const LETTERS: RangeInclusive<usize> = 4..=40;

/// From this length on, a word may have two edits.
const LONG_WORD: usize = 8;

/// The words one edit away, or else two. As many letters at the start must be right.
pub(super) fn neighbours(vocabulary: &Vocabulary, word: &str) -> Result<Vec<String>> {
    let letters: Vec<char> = word.chars().collect();
    if !LETTERS.contains(&letters.len()) || !letters.iter().all(|letter| letter.is_alphabetic()) {
        return Ok(Vec::new());
    }
    match within(vocabulary, &letters, 1)? {
        none if none.is_empty() && letters.len() >= LONG_WORD => within(vocabulary, &letters, 2),
        near => Ok(near),
    }
}

/// Walks the sorted vocabulary, and skips all words with a beginning that is already too far off. That takes a few
/// hundred seeks, however large the index is.
fn within(vocabulary: &Vocabulary, letters: &[char], edits: usize) -> Result<Vec<String>> {
    let text = |letters: &[char]| String::from_iter(letters);
    let is_near = |one: &[char], other: &[char]| strsim::osa_distance(&text(one), &text(other)) <= edits;
    let may_begin = |start: &[char]| {
        let lengths = start.len().saturating_sub(edits)..=letters.len().min(start.len() + edits);
        lengths.into_iter().any(|length| is_near(start, &letters[..length]))
    };
    let (fixed, mut near) = (text(&letters[..edits]), Vec::new());
    let mut from = fixed.clone();
    while let Some(word) = vocabulary.first_from(&from)?.filter(|word| word.starts_with(&fixed) && *word >= from) {
        let other: Vec<char> = word.chars().collect();
        from = match (edits..other.len()).find(|&last| !may_begin(&other[..=last])) {
            // If this letter is one too many, so is any that the typed word lacks.
            Some(last) => {
                let next = letters.iter().filter(|&&letter| letter > other[last]).min();
                format!("{}{}", text(&other[..last]), next.unwrap_or(&char::MAX))
            }
            None => format!("{word}\u{1}"),
        };
        if other != letters && is_near(&other, letters) {
            near.push(word);
        }
    }
    Ok(near)
}

/// The few names that `typed` may be a typo or a part of, the nearest first. Of a path, the last folder counts.
pub(crate) fn similar_names(typed: &str, names: impl Iterator<Item = String>) -> Vec<String> {
    let typed = typed.rsplit('/').find(|part| !part.is_empty()).unwrap_or(typed).to_lowercase();
    let mut similar = Vec::from_iter(names.filter_map(|name| {
        let lower = name.to_lowercase();
        let edits = strsim::osa_distance(&typed, &lower);
        let is_part = typed.len().min(lower.len()) >= 3 && (lower.contains(&typed) || typed.contains(&lower));
        (is_part || edits <= typed.chars().count().div_ceil(4)).then_some((edits, name))
    }));
    similar.sort_by_key(|&(edits, _)| edits);
    similar.into_iter().take(3).map(|(_, name)| name).collect()
}
