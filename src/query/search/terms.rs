//! Parses a query into words and phrases. A pair of quotes is the only syntax.

use anyhow::ensure;

use crate::query::Excerpt;
use crate::query::phrase::{Haystack, Phrase, densest, is_in_word};
use crate::store::IndexQuery;

/// The longest query, in characters. The index's time grows with the square of the length.
const MAX_QUERY_CHARACTERS: usize = 2000;

/// A snippet is placed where the most terms occur within this many bytes.
const NEAR_BYTES: usize = 100;

pub(crate) struct Terms(pub(in crate::query) Vec<Term>);

pub(in crate::query) struct Term {
    pub phrase: Phrase,
    pub is_quoted: bool,
}

/// Words to ask another index for.
pub(crate) struct WordForm {
    pub text: String,
    /// The last word may go on.
    pub is_prefix: bool,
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
            let quote = quoted(rest);
            let (term, after) = quote.unwrap_or_else(|| {
                let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
                // In a query of several words, trailing punctuation belongs to the sentence and is dropped.
                let bare = word.trim_end_matches([',', '.', '?', '!', ';', ':']);
                (if is_sentence && bare.ends_with(is_in_word) { bare } else { word }, after)
            });
            terms.extend(Phrase::new(term).map(|phrase| Term { phrase, is_quoted: quote.is_some() }));
            rest = after.trim_start();
        }
        ensure!(!terms.is_empty(), "there is nothing to search for; give a word or two");
        Ok(Self(terms))
    }

    fn phrases(&self) -> impl Iterator<Item = &Phrase> {
        self.0.iter().map(|term| &term.phrase)
    }

    /// The terms that have a letter or digit.
    pub fn words(&self) -> Vec<WordForm> {
        self.phrases().filter_map(Phrase::word_form).collect()
    }

    /// Finds the steps that have the words of every term. `None` if no term has a letter or digit.
    pub(super) fn all_in_index(&self) -> Option<IndexQuery> {
        let parts: Vec<_> = self.phrases().filter_map(Phrase::index_query).collect();
        (!parts.is_empty()).then(|| IndexQuery::all(parts))
    }

    /// Finds the steps that have the terms side by side. `None` unless the index can find two or more of them.
    pub(super) fn adjacent_in_index(&self) -> Option<IndexQuery> {
        let indexed = self.phrases().filter(|phrase| phrase.index_query().is_some());
        let typed: Vec<_> = indexed.map(|phrase| phrase.typed.as_str()).collect();
        (typed.len() > 1).then(|| IndexQuery::phrase(&typed.join(" "), false))
    }

    /// The longest stretch of punctuation in each term. The index ignores it, but a hit's text must have it.
    pub fn punctuation(&self) -> Vec<String> {
        // Apostrophes and accents also match in other forms.
        let is_other =
            |it: char| it.is_alphanumeric() || it.is_whitespace() || matches!(it, '\'' | '’' | '\u{300}'..='\u{36f}');
        let longest = self.phrases().filter_map(|phrase| phrase.typed.split(is_other).max_by_key(|part| part.len()));
        // A few are enough, and each is checked in every candidate.
        longest.filter(|part| !part.is_empty()).take(4).map(str::to_owned).collect()
    }

    /// The best part of a text, on one line. `None` unless the text contains every term.
    pub(super) fn snippet(&self, text: &str, columns: usize) -> Option<Excerpt> {
        let text = Haystack::new(text);
        let find = |phrase| Some((1.0, Vec::from_iter(text.find(phrase)))).filter(|(_, found)| !found.is_empty());
        let found: Vec<_> = self.phrases().map(find).collect::<Option<_>>()?;
        let (focus, _) = densest(&found, NEAR_BYTES)?;
        Some(text.excerpt(found.into_iter().flat_map(|(_, marks)| marks).collect(), focus, columns))
    }
}

/// The phrase that `text` begins with, and the rest.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let (phrase, rest) = text.strip_prefix(['"', '“'])?.split_once(['"', '”'])?;
    (!phrase.trim().is_empty() && !rest.starts_with(is_in_word)).then_some((phrase, rest))
}
