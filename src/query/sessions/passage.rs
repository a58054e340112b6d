//! Scores a step by how closely its text has the words.

use std::ops::Range;

use serde::Serialize;

use super::evidence::Variant;
use super::words::Word;
use crate::model::secrets::Secrets;
use crate::query::phrase::{Haystack, Phrase, densest};
use crate::query::scope::searchable_text;
use crate::query::search::Hit;
use crate::query::{Location, Place};
use crate::store::{Ownership, Passage, Result, Store};

/// Words count as one passage if they lie within this many bytes.
const NEAR_BYTES: usize = 160;

/// The share of its weight that a word keeps if it lies further off.
const FAR_SHARE: f64 = 0.4;

/// For a step that has every word just as it was typed.
const EXACT_FACTOR: f64 = 1.5;

/// For a step that a fork copied, so that its owner comes first.
const COPY_FACTOR: f64 = 0.9;

/// It may lie in a subagent, whose position and turn it then has.
#[derive(Serialize)]
pub(crate) struct BestPassage {
    #[serde(flatten)]
    pub hit: Hit,
    pub turn: Option<u64>,
}

pub(super) struct Scored {
    pub score: f64,
    passage: Passage,
    text: Haystack,
    marks: Vec<Range<usize>>,
    focus: Range<usize>,
}

impl Scored {
    /// `None` if the step has no variant once it is masked.
    pub fn of(passage: Passage, words: &[Word], variants: &[Variant], secrets: Secrets) -> Option<Self> {
        let text = Haystack::new(&searchable_text(&passage, secrets));
        let find = |variant: &Variant| {
            let mut found: Vec<_> = variant.forms.iter().flat_map(|form| text.find(form)).collect();
            found.sort_by_key(|found| found.start);
            (!found.is_empty()).then_some((variant.weight, found))
        };
        let by_word = variants.chunk_by(|one, next| one.word == next.word);
        let found: Vec<_> = by_word.filter_map(|variants| variants.iter().find_map(find)).collect();
        let (focus, near) = densest(&found, NEAR_BYTES)?;
        let far = found.iter().map(|(weight, _)| weight).sum::<f64>() - near;

        let is_exact = words.iter().all(|word| text.has_any(Phrase::new(&word.typed).as_slice()));
        let factors = [
            Place::of(passage.role).weight() / Place::Prompt.weight(),
            // A long text has more words by chance.
            (1.0 + text.bytes() as f64 / 1000.0).powf(-0.1),
            if is_exact { EXACT_FACTOR } else { 1.0 },
            if passage.ownership == Ownership::Own { 1.0 } else { COPY_FACTOR },
        ];
        let score = (near + FAR_SHARE * far) * factors.into_iter().product::<f64>();
        let marks = found.into_iter().flat_map(|(_, marks)| marks).collect();
        Some(Self { score, passage, text, marks, focus })
    }

    pub fn into_passage(self, store: &Store, columns: usize) -> Result<Option<BestPassage>> {
        let Self { passage, text, marks, focus, .. } = self;
        Ok(store.session(passage.session)?.map(|session| {
            let location = Location::within(session, Place::of(passage.role)).at(&passage);
            BestPassage { hit: Hit { location, snippet: text.excerpt(marks, focus, columns) }, turn: passage.turn }
        }))
    }
}
