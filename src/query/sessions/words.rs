//! Turns what a person typed into the words to look for, and finds the steps that have each.

use std::cmp::Reverse;

use rust_stemmers::{Algorithm, Stemmer};

use super::spelling::neighbours;
use crate::model::secrets::Secrets;
use crate::query::phrase::{Haystack, Phrase, fold};
use crate::query::scope::searchable_text;
use crate::query::search::{Term, Terms, WordForm};
use crate::store::{IndexQuery, Result, StepId, Store, Vocabulary, is_unspaced};

/// Words after this many are ignored, which bounds the work for a pasted paragraph.
const MAX_WORDS: usize = 16;

/// A shorter stem begins too many other words to be used as a prefix.
const MIN_PREFIX: usize = 4;

/// A word in at most this many steps may be a typo that was also made at the time.
const RARE_STEPS: usize = 2;

/// The most other words that are tried for one.
const MAX_GUESSES: usize = 3;

/// The largest archive, in steps, whose whole vocabulary is read to find the middle of an identifier.
const MAX_STEPS_TO_SCAN: usize = 100_000;

/// The most steps that are read to check a word's punctuation. They are the last stored.
const MAX_STEPS_TO_CHECK: usize = 2000;

/// With masking, a word counts only if it is readable in one of this many of its steps.
const MASKING_SAMPLE: usize = 8;

/// Words that say nothing of a session's subject: English grammar, and the ways to ask for a session.
const STOP_WORDS: &str = "a about after again all also am an and any are aren as at be because been before being but by \
    can could couldn d did didn do does doesn doing don for from get got had has have having he her here him his how i \
    if in into is isn it its just ll m me my of on onto or our rather re s she should so some something such t than that the \
    their them then there these they thing this those to too us ve very was wasn we were weren what when where whether \
    which while who whom why will with won would you your ago remember";

pub(super) struct Word {
    pub typed: String,
    /// It was quoted, so a session must have it.
    pub is_required: bool,
    /// The word itself comes first.
    pub readings: Vec<Reading>,
}

/// A word in all its forms, or another that may have been meant.
pub(super) struct Reading {
    pub forms: Vec<Phrase>,
    /// In order.
    pub steps: Vec<StepId>,
    pub correction: Option<String>,
}

pub(super) struct Lookup<'a> {
    pub store: &'a Store,
    pub vocabulary: &'a Vocabulary<'a>,
    pub secrets: Secrets,
    pub steps_in_archive: usize,
}

impl Lookup<'_> {
    pub fn words(&self, terms: &Terms) -> Result<Vec<Word>> {
        let terms = significant(terms);
        let mut words = Vec::<Word>::new();
        for term in &terms {
            let typed = if term.is_quoted { &term.phrase.typed } else { bare(&term.phrase.typed) };
            if words.len() >= MAX_WORDS || words.iter().any(|word| word.typed.eq_ignore_ascii_case(typed)) {
                continue;
            }
            if term.is_quoted {
                let readings = vec![self.reading(vec![term.phrase.clone()])?];
                words.push(Word { typed: typed.to_owned(), is_required: true, readings });
                continue;
            }
            if term.phrase.typed.ends_with(['+', '#']) {
                words.push(self.name_with_symbol(&term.phrase)?);
                continue;
            }
            let word = self.word(typed, terms.len() == 1)?;
            let parts = parts(typed);
            if parts.len() < 2 || word.readings.iter().any(|reading| !reading.steps.is_empty()) {
                words.push(word);
                continue;
            }
            for part in parts.iter().filter(|part| !is_stop_word(part)).take(MAX_WORDS - words.len()) {
                words.push(self.word(part, false)?);
            }
        }
        Ok(words)
    }

    fn word(&self, typed: &str, is_alone: bool) -> Result<Word> {
        let folded = fold(typed).0;
        let mut own = self.reading(forms(typed))?;
        if own.steps.is_empty() && stem(&folded).len() < MIN_PREFIX {
            // The word may still be being typed.
            own = self.reading(Vec::from_iter(Phrase::prefix(typed)))?;
        }
        let is_identifier = is_alone || parts(typed).len() > 1;
        if own.steps.is_empty()
            && is_identifier
            && folded.len() >= MIN_PREFIX
            && self.steps_in_archive <= MAX_STEPS_TO_SCAN
        {
            let longer = self.vocabulary.containing(&folded, MAX_WORDS)?;
            own = self.reading(longer.iter().filter_map(|word| Phrase::new(word)).chain(own.forms).collect())?;
        }
        let mut readings =
            if own.steps.len() <= RARE_STEPS { self.guesses(&folded, own.steps.len())? } else { Vec::new() };
        readings.extend(self.without_er(&folded)?);
        readings.insert(0, own);
        Ok(Word { typed: typed.to_owned(), is_required: false, readings })
    }

    /// The index has only the letter of a name such as `C++`, so the text must decide.
    fn name_with_symbol(&self, name: &Phrase) -> Result<Word> {
        let Reading { forms, steps: candidates, correction } = self.reading(vec![name.clone()])?;
        let mut steps = Vec::new();
        for &step in &candidates[candidates.len().saturating_sub(MAX_STEPS_TO_CHECK)..] {
            steps.extend(self.has_any(step, &forms)?.then_some(step));
        }
        Ok(Word { typed: name.typed.clone(), is_required: false, readings: vec![Reading { forms, steps, correction }] })
    }

    /// The commonest words that are spelled nearly so. Each must be far more common than the word itself.
    fn guesses(&self, word: &str, own_steps: usize) -> Result<Vec<Reading>> {
        let mut others = Vec::new();
        for other in neighbours(self.vocabulary, word)? {
            others.push((self.reading(Vec::from_iter(Phrase::new(&other)))?.steps.len(), other));
        }
        others.retain(|(steps, other)| *steps > 10 * own_steps && stem(other) != stem(word));
        others.sort_by_key(|&(steps, _)| Reverse(steps));
        let guess = |(_, other): (usize, String)| {
            let reading = self.reading(forms(&other))?;
            Ok(Reading { correction: Some(other), ..reading })
        };
        others.into_iter().take(MAX_GUESSES).map(guess).collect()
    }

    /// Stemming keeps `linter` apart from `lint`, since `folder` is no form of `fold`. So this is only a guess.
    fn without_er(&self, word: &str) -> Result<Option<Reading>> {
        let Some(base) = stem(word).strip_suffix("er").filter(|base| base.len() >= MIN_PREFIX) else { return Ok(None) };
        let reading = self.reading(with_endings(base))?;
        Ok(Some(Reading { correction: Some(format!("{base}-")), ..reading }))
    }

    fn reading(&self, forms: Vec<Phrase>) -> Result<Reading> {
        let queries: Vec<_> = forms.iter().filter_map(Phrase::index_query).collect();
        let mut steps =
            if queries.is_empty() { Vec::new() } else { self.store.matching_steps(&IndexQuery::any(queries))? };
        if self.secrets == Secrets::Masked && !self.is_readable(&forms, &steps)? {
            steps.clear();
        }
        Ok(Reading { forms, steps, correction: None })
    }

    /// The index holds secrets too. Without this check, one could be guessed letter by letter, or be offered as
    /// a correction.
    fn is_readable(&self, forms: &[Phrase], steps: &[StepId]) -> Result<bool> {
        for &step in steps.iter().step_by(steps.len().div_ceil(MASKING_SAMPLE).max(1)) {
            if self.has_any(step, forms)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has_any(&self, step: StepId, forms: &[Phrase]) -> Result<bool> {
        let passage = self.store.passage(step)?;
        Ok(passage.is_some_and(|passage| Haystack::new(&searchable_text(&passage, self.secrets)).has_any(forms)))
    }
}

/// The forms of each word that a server is asked for. Its vocabulary is unknown, so there are no guesses at typos.
pub(crate) fn forms_of_words(terms: &Terms) -> Vec<Vec<WordForm>> {
    let of_term = |term: &Term| match term.is_quoted {
        true => vec![term.phrase.clone()],
        false => forms(bare(&term.phrase.typed)),
    };
    let words =
        significant(terms).into_iter().map(|term| Vec::from_iter(of_term(term).iter().filter_map(Phrase::word_form)));
    words.filter(|forms| !forms.is_empty()).take(MAX_WORDS).collect()
}

/// The terms that say something of a session's subject, or else all that have a word.
fn significant(terms: &Terms) -> Vec<&Term> {
    let terms = terms.0.iter().filter(|term| term.phrase.index_query().is_some());
    let (significant, others): (Vec<_>, Vec<_>) =
        terms.partition(|term| term.is_quoted || !is_stop_word(bare(&term.phrase.typed)));
    if significant.is_empty() { others } else { significant }
}

fn is_stop_word(typed: &str) -> bool {
    fold(typed).0.split('\'').all(|part| STOP_WORDS.split(' ').any(|stop_word| stop_word == part))
}

/// A word without the punctuation around it, or a possessive ending.
fn bare(typed: &str) -> &str {
    let word = typed.trim_matches(|character: char| !character.is_alphanumeric());
    ["'s", "’s"].into_iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word)
}

/// The beginning that a word shares with its other forms.
fn stem(word: &str) -> &str {
    let stem = Stemmer::create(Algorithm::English).stem(word);
    let shared = word.chars().zip(stem.chars()).take_while(|(ours, theirs)| ours == theirs);
    &word[..shared.map(|(letter, _)| letter.len_utf8()).sum()]
}

/// The ways in which a transcript may have the word.
fn forms(typed: &str) -> Vec<Phrase> {
    let (folded, parts) = (fold(typed).0, parts(typed));
    if parts.len() > 1 && !typed.contains(is_unspaced) {
        // `sort_key` may have been written as `sortKey`, and the other way round.
        // A prefix of a letter or two would read much of the index.
        let is_prefix = parts.last().is_some_and(|last| last.len() >= MIN_PREFIX - 1);
        let spaced = if is_prefix { Phrase::prefix(&parts.join(" ")) } else { Phrase::new(&parts.join(" ")) };
        return spaced.into_iter().chain(Phrase::prefix(&parts.concat())).collect();
    }
    if !folded.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        let is_long = typed.chars().count() >= MIN_PREFIX && !typed.contains(is_unspaced);
        return Vec::from_iter(if is_long { Phrase::prefix(typed) } else { Phrase::new(typed) });
    }
    match stem(&folded) {
        stem if stem.len() >= MIN_PREFIX => {
            // The stem of `making` is `make`, and they share too little.
            let without_e = stem.strip_suffix('e').and_then(|short| Phrase::new(&format!("{short}ing")));
            Phrase::prefix(stem).into_iter().chain(without_e).collect()
        }
        stem if stem.len() == MIN_PREFIX - 1 => with_endings(stem).into_iter().chain(Phrase::new(&folded)).collect(),
        _ => Vec::from_iter(Phrase::new(&folded)),
    }
}

fn with_endings(stem: &str) -> Vec<Phrase> {
    let last = String::from_iter(stem.chars().last());
    let endings = ["", "s", "e", "es", "ed", "ing", &format!("{last}ed"), &format!("{last}ing")];
    endings.iter().filter_map(|ending| Phrase::new(&format!("{stem}{ending}"))).collect()
}

/// The parts of an identifier or a path. Text that is written without spaces is cut into overlapping pairs.
fn parts(typed: &str) -> Vec<String> {
    let characters: Vec<char> = typed.chars().collect();
    let belong_together = |&one: &char, &next: &char| {
        let is_word = one.is_alphanumeric() && next.is_alphanumeric() && is_unspaced(one) == is_unspaced(next);
        is_word && !(one.is_lowercase() && next.is_uppercase())
    };
    let parts = characters.chunk_by(belong_together).filter(|part| part[0].is_alphanumeric());
    let cut = parts.flat_map(|part| part.windows(if is_unspaced(part[0]) { part.len().min(2) } else { part.len() }));
    cut.map(String::from_iter).collect()
}
