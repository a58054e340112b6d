//! Finds words in a text as the index does, whatever their case and accents.

use std::ops::Range;

use memchr::memmem::Finder;
use unicode_normalization::char::decompose_canonical;

use super::Excerpt;
use super::search::WordForm;
use crate::store::{IndexQuery, is_unspaced};

/// A word with its punctuation, or several words in order.
#[derive(Clone)]
pub(super) struct Phrase {
    pub typed: String,
    /// In lower case and without accents. Never empty.
    words: Vec<String>,
    first_word: Finder<'static>,
    /// The last word may go on.
    is_prefix: bool,
}

impl Phrase {
    /// `None` if the text has no word.
    pub fn new(typed: &str) -> Option<Self> {
        let words: Vec<_> = fold(typed).0.split_whitespace().map(str::to_owned).collect();
        let first_word = Finder::new(words.first()?).into_owned();
        Some(Self { typed: typed.to_owned(), words, first_word, is_prefix: false })
    }

    pub fn prefix(typed: &str) -> Option<Self> {
        Self::new(typed).map(|phrase| Self { is_prefix: true, ..phrase })
    }

    /// `None` without a letter or digit, since the index holds nothing else.
    pub fn index_query(&self) -> Option<IndexQuery> {
        self.typed.contains(char::is_alphanumeric).then(|| IndexQuery::phrase(&self.typed, self.is_prefix))
    }

    /// The same for a server's index.
    pub fn word_form(&self) -> Option<WordForm> {
        self.typed
            .contains(char::is_alphanumeric)
            .then(|| WordForm { text: self.typed.clone(), is_prefix: self.is_prefix })
    }

    fn find_in<'a>(&'a self, folded: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let mut from = 0;
        std::iter::from_fn(move || {
            loop {
                let start = from + self.first_word.find(&folded.as_bytes()[from..])?;
                let end = self.end_of_match(folded, start);
                from = end.unwrap_or(start + 1);
                if let Some(end) = end {
                    return Some(start..end);
                }
            }
        })
    }

    /// Any punctuation may separate the words of a phrase, but each must match a whole word.
    fn end_of_match(&self, folded: &str, start: usize) -> Option<usize> {
        let is_edge = |at: usize| !(folded[..at].ends_with(is_in_word) && folded[at..].starts_with(is_in_word));
        let mut end = Some(start + self.words[0].len()).filter(|_| is_edge(start))?;
        for word in &self.words[1..] {
            let mut gap = is_edge(end).then(|| folded[end..].chars())?;
            while !gap.as_str().starts_with(word) {
                gap.next().filter(|character| !character.is_alphanumeric())?;
            }
            end = folded.len() - gap.as_str().len() + word.len();
        }
        if self.is_prefix && !is_edge(end) {
            end = folded.len() - folded[end..].trim_start_matches(is_in_word).len();
        }
        is_edge(end).then_some(end)
    }
}

/// A text on one line, ready to be searched.
pub(super) struct Haystack {
    text: String,
    folded: String,
    origins: Option<Vec<usize>>,
}

impl Haystack {
    pub fn new(text: &str) -> Self {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let (folded, origins) = fold(&text);
        Self { text, folded, origins }
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn find<'a>(&'a self, phrase: &'a Phrase) -> impl Iterator<Item = Range<usize>> + 'a {
        let origin = |at: usize| self.origins.as_ref().map_or(at, |origins| origins[at]);
        phrase.find_in(&self.folded).map(move |found| origin(found.start)..origin(found.end))
    }

    pub fn has_any(&self, phrases: &[Phrase]) -> bool {
        phrases.iter().any(|phrase| self.find(phrase).next().is_some())
    }

    /// At most `columns` of the text around `focus`, with `marks` marked.
    pub fn excerpt(self, mut marks: Vec<Range<usize>>, focus: Range<usize>, columns: usize) -> Excerpt {
        marks.sort_by_key(|mark| mark.start);
        marks.dedup_by(|next, mark| {
            let overlaps = next.start <= mark.end;
            mark.end = if overlaps { mark.end.max(next.end) } else { mark.end };
            overlaps
        });
        Excerpt { text: self.text, marks }.around(focus, columns)
    }
}

/// A text in lower case and without accents.
pub(crate) struct Folded(String);

impl Folded {
    pub fn new(text: &str) -> Self {
        Self(fold(text).0)
    }

    /// Each run of letters and digits. In a script that has no spaces, each character is a word.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let mut rest = &*self.0;
        std::iter::from_fn(move || {
            rest = &rest[rest.find(char::is_alphanumeric)?..];
            let end = rest.find(|character| !is_in_word(character)).unwrap_or(rest.len());
            let word;
            (word, rest) = rest.split_at(rest.ceil_char_boundary(end.max(1)));
            Some(word)
        })
    }
}

/// The first match from which the most weight lies within `bytes`, and that weight. Each item of `found` has a weight,
/// which counts once, and matches in order.
pub(super) fn densest(found: &[(f64, Vec<Range<usize>>)], bytes: usize) -> Option<(Range<usize>, f64)> {
    let weight_from = |start: usize| {
        let is_near = |matches: &[Range<usize>]| {
            let next = matches.get(matches.partition_point(|found| found.start < start));
            next.is_some_and(|next| next.start < start + bytes)
        };
        found.iter().filter(|(_, matches)| is_near(matches)).map(|(weight, _)| weight).sum::<f64>()
    };
    let weighed = found.iter().flat_map(|(_, matches)| matches).map(|mark| (mark.clone(), weight_from(mark.start)));
    weighed.max_by(|one, other| one.1.total_cmp(&other.1).then(other.0.start.cmp(&one.0.start)))
}

pub(super) fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() && !is_unspaced(character)
}

/// Lowercases text and removes accents. For non-ASCII text, also returns the source offset of each byte.
pub(super) fn fold(text: &str) -> (String, Option<Vec<usize>>) {
    if text.is_ascii() {
        return (text.to_ascii_lowercase(), None);
    }
    let (mut folded, mut origins) = (String::new(), Vec::new());
    for (at, character) in text.char_indices() {
        let mut add = |part: char| match part {
            '\u{300}'..='\u{36f}' => {}
            '’' => folded.push('\''),
            'ς' => folded.push('σ'),
            _ => folded.extend(part.to_lowercase()),
        };
        if character.is_ascii() {
            folded.push(character.to_ascii_lowercase());
        } else if is_unspaced(character) {
            add(character)
        } else {
            decompose_canonical(character, add)
        }
        origins.resize(folded.len(), at);
    }
    origins.push(text.len());
    (folded, Some(origins))
}
