//! Parses a query into words and phrases. A pair of quotes is the only syntax.

use std::ops::Range;

use anyhow::ensure;
use unicode_normalization::char::decompose_canonical;

use crate::query::Excerpt;
use crate::store::is_unspaced;

/// The longest query, in characters. The index's time grows with the square of the length.
const MAX_QUERY_CHARACTERS: usize = 2000;

/// A snippet is placed where the most terms occur within this many bytes.
const NEAR_BYTES: usize = 100;

pub(crate) struct Terms(Vec<Term>);

/// A word with its punctuation, or a quoted phrase.
struct Term {
    typed: String,
    /// The term's words, in lower case and without accents.
    words: Vec<String>,
}

impl Terms {
    pub fn parse(query: &str) -> anyhow::Result<Self> {
        ensure!(
            query.chars().count() <= MAX_QUERY_CHARACTERS,
            "a search may have at most {MAX_QUERY_CHARACTERS} characters"
        );
        let (mut terms, mut rest) = (Vec::new(), query.trim());
        let is_sentence = rest.contains(char::is_whitespace);
        while !rest.is_empty() {
            let (term, after) = quoted(rest).unwrap_or_else(|| {
                let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
                // In a query of several words, trailing punctuation belongs to the sentence and is dropped.
                let bare = word.trim_end_matches([',', '.', '?', '!', ';', ':']);
                (if is_sentence && bare.ends_with(is_in_word) { bare } else { word }, after)
            });
            let words = fold(term).0.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
            terms.extend((!words.is_empty()).then(|| Term { typed: term.to_owned(), words }));
            rest = after.trim_start();
        }
        ensure!(!terms.is_empty(), "there is nothing to search for; give a word or two");
        Ok(Self(terms))
    }

    /// The terms that can be looked up in the index, which contains only letters and digits.
    pub(super) fn indexed(&self) -> Vec<&str> {
        let terms = self.0.iter().map(|term| term.typed.as_str());
        terms.filter(|term| term.contains(char::is_alphanumeric)).collect()
    }

    /// The best part of a text, on one line. `None` unless the text contains every term.
    pub(super) fn snippet(&self, text: &str, columns: usize) -> Option<Excerpt> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let (folded, origins) = fold(&text);
        let origin = |at: usize| origins.as_ref().map_or(at, |origins| origins[at]);
        let found = |term: &Term| {
            let found = term.find_in(&folded).map(|found| origin(found.start)..origin(found.end));
            Some(found.collect::<Vec<_>>()).filter(|found| !found.is_empty())
        };
        let by_term: Vec<Vec<Range<usize>>> = self.0.iter().map(found).collect::<Option<_>>()?;

        let mut marks = by_term.concat();
        marks.sort_by_key(|mark| mark.start);
        marks.dedup_by(|next, mark| {
            let overlaps = next.start <= mark.end;
            mark.end = if overlaps { mark.end.max(next.end) } else { mark.end };
            overlaps
        });
        let terms_near = |mark: &&Range<usize>| {
            let is_near = |found: &&Vec<Range<usize>>| {
                let next = found.get(found.partition_point(|found| found.start < mark.start));
                next.is_some_and(|next| next.start < mark.start + NEAR_BYTES)
            };
            by_term.iter().filter(is_near).count()
        };
        let focus = marks.iter().rev().max_by_key(terms_near)?.clone();
        Some(Excerpt { text, marks }.around(focus, columns))
    }
}

impl Term {
    fn find_in<'a>(&'a self, folded: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let starts = memchr::memmem::Finder::new(&self.words[0]).into_owned();
        let mut from = 0;
        std::iter::from_fn(move || {
            loop {
                let start = from + starts.find(&folded.as_bytes()[from..])?;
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
        let mut end = Some(start + self.words[0].len()).filter(|&end| is_edge(start) && is_edge(end))?;
        for word in &self.words[1..] {
            let mut gap = folded[end..].chars();
            while !gap.as_str().starts_with(word) {
                gap.next().filter(|character| !character.is_alphanumeric())?;
            }
            end = Some(folded.len() - gap.as_str().len() + word.len()).filter(|&end| is_edge(end))?;
        }
        Some(end)
    }
}

/// The phrase that `text` begins with, and the rest.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let (phrase, rest) = text.strip_prefix(['"', '“'])?.split_once(['"', '”'])?;
    (!phrase.trim().is_empty() && !rest.starts_with(is_in_word)).then_some((phrase, rest))
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() && !is_unspaced(character)
}

/// Lowercases text and removes accents. For non-ASCII text, also returns the source offset of each byte.
fn fold(text: &str) -> (String, Option<Vec<usize>>) {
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
        if is_unspaced(character) {
            add(character)
        } else {
            decompose_canonical(character, add)
        }
        origins.resize(folded.len(), at);
    }
    origins.push(text.len());
    (folded, Some(origins))
}
