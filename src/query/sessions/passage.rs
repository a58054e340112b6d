//! Chooses the passage of a session that best matches the words.

use std::ops::Range;

use serde::Serialize;

use super::ranking::Clue;
use super::words::Word;
use crate::model::secrets::Secrets;
use crate::query::phrase::{Haystack, Phrase, densest};
use crate::query::scope::searchable_text;
use crate::query::search::Hit;
use crate::query::{Location, Place};
use crate::store::{Ownership, Passage, Result, StepId, Store};

/// Words count as one passage if they lie within this many bytes.
const NEAR_BYTES: usize = 160;

/// It may lie in a subagent, whose position and turn it then has.
#[derive(Serialize)]
pub(crate) struct BestPassage {
    #[serde(flatten)]
    pub hit: Hit,
    pub turn: Option<u64>,
}

pub(super) struct Reader<'a> {
    pub store: &'a Store,
    pub secrets: Secrets,
    pub words: &'a [Word],
    pub clues: &'a [Clue],
}

pub(super) struct Scored {
    pub score: f64,
    passage: Passage,
    text: Haystack,
    marks: Vec<Range<usize>>,
    focus: Range<usize>,
}

impl Reader<'_> {
    /// The best of these steps, or the first of equals.
    pub fn best(&self, steps: impl Iterator<Item = StepId>) -> Result<Option<Scored>> {
        let mut best: Option<Scored> = None;
        for step in steps {
            let scored = self.store.passage(step)?.and_then(|passage| self.score(passage));
            if scored.as_ref().is_some_and(|scored| best.as_ref().is_none_or(|best| scored.score > best.score)) {
                best = scored;
            }
        }
        Ok(best)
    }

    fn score(&self, passage: Passage) -> Option<Scored> {
        let text = Haystack::new(&searchable_text(&passage, self.secrets));
        let first_reading_found = |clues: &[Clue]| {
            clues.iter().find_map(|clue| {
                let forms = &self.words[clue.word].readings[clue.reading].forms;
                let mut found: Vec<_> = forms.iter().flat_map(|form| text.find(form)).collect();
                found.sort_by_key(|found| found.start);
                (!found.is_empty()).then_some((clue.weight, found))
            })
        };
        let found: Vec<_> =
            self.clues.chunk_by(|one, next| one.word == next.word).filter_map(first_reading_found).collect();
        let (focus, near) = densest(&found, NEAR_BYTES)?;
        let anywhere: f64 = found.iter().map(|(weight, _)| weight).sum();

        let is_exact = |word: &Word| text.has_any(Phrase::new(&word.typed).as_slice());
        let exactness = if self.words.iter().all(is_exact) { 1.3 } else { 1.0 };
        let brevity = 1.0 / (1.0 + text.bytes() as f64 / 1000.0).powf(0.1);
        let ownership = if passage.ownership == Ownership::Own { 1.0 } else { 0.9 };
        let far = 0.4;
        let place = match Place::of(passage.role) {
            Place::Prompt => 1.0,
            Place::Reply => 0.83,
            _ => 0.67,
        };
        let score = (near + far * (anywhere - near)) * place * exactness * brevity * ownership;
        let marks = found.into_iter().flat_map(|(_, marks)| marks).collect();
        Some(Scored { score, passage, text, marks, focus })
    }
}

impl Scored {
    pub fn into_passage(self, store: &Store, columns: usize) -> Result<Option<BestPassage>> {
        let Self { passage, text, marks, focus, .. } = self;
        Ok(store.session(passage.session)?.map(|session| {
            let location = Location::within(session, Place::of(passage.role)).at(&passage);
            BestPassage { hit: Hit { location, snippet: text.excerpt(marks, focus, columns) }, turn: passage.turn }
        }))
    }
}
