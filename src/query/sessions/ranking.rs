//! Ranks sessions by words. The index alone gives a first order, and the best sessions' text then refines it.

use serde::Serialize;

use super::Tree;
use super::evidence::{Evidence, Variant, gather};
use super::passage::{BestPassage, Scored};
use super::words::{Lookup, Word};
use crate::model::secrets::Secrets;
use crate::query::search::Terms;
use crate::store::{Result, Store, Vocabulary};

/// How many sessions have their text read. The number is independent of the limit, so that raising the limit
/// only appends sessions.
const REFINED: usize = 30;

/// Until its text is read, a step counts for this share of its words' weight. They may lie far apart.
const UNREAD_SHARE: f64 = 0.3;

/// Why a session was found.
#[derive(Serialize)]
pub(crate) struct Match {
    /// `None` if only its title, project, branch or agent matches.
    pub passage: Option<BestPassage>,
    /// The typed words that it has in no form.
    pub missing_words: Vec<String>,
    pub corrections: Vec<Correction>,
}

/// A typed word that a session lacks, and the one that it has instead.
#[derive(Serialize)]
pub(crate) struct Correction {
    pub typed: String,
    pub found: String,
}

struct Candidate<'a> {
    tree: &'a Tree,
    coverage: f64,
    /// The score of the session as a whole, and that of its best passage.
    whole: f64,
    passage: f64,
}

impl Candidate<'_> {
    /// Without the coverage, one word in a title would outweigh several in the conversation.
    fn score(&self) -> f64 {
        (self.whole + self.passage) * self.coverage.sqrt()
    }
}

pub(crate) struct Ranker<'a> {
    store: &'a Store,
    secrets: Secrets,
    trees: &'a [Tree],
    words: Vec<Word>,
    variants: Vec<Variant>,
    /// For each tree.
    evidence: Vec<Evidence>,
}

impl<'a> Ranker<'a> {
    pub fn new(
        store: &'a Store,
        vocabulary: &Vocabulary,
        trees: &'a [Tree],
        terms: &Terms,
        secrets: Secrets,
    ) -> Result<Self> {
        let steps_in_archive = trees.iter().map(Tree::steps).sum();
        let words = Lookup { store, vocabulary, secrets, steps_in_archive }.words(terms)?;
        let (variants, evidence) = gather(store, trees, &words, secrets)?;
        Ok(Self { store, secrets, trees, words, variants, evidence })
    }

    /// The wanted trees that have any of the words, best first, with how many words each lacks.
    pub fn ranked(&self) -> Result<Vec<(&'a Tree, usize)>> {
        let average_steps = self.trees.iter().map(Tree::steps).sum::<usize>().max(1) as f64 / self.trees.len() as f64;
        let mut ranked = Vec::new();
        for (tree, evidence) in self.trees.iter().zip(&self.evidence).filter(|(tree, _)| tree.is_wanted) {
            let coverage = evidence.coverage(&self.variants);
            if coverage > 0.0 && self.missing(tree).all(|word| !word.is_required) {
                let whole = evidence.score(&self.variants, tree.steps() as f64 / average_steps);
                let passage = evidence.best_steps.first().map_or(0.0, |&(weight, _)| UNREAD_SHARE * weight);
                ranked.push(Candidate { tree, coverage, whole, passage });
            }
        }
        let best_first = |one: &Candidate, other: &Candidate| other.score().total_cmp(&one.score());
        ranked.sort_by(best_first);
        let refined = ranked.len().min(REFINED);
        for candidate in &mut ranked[..refined] {
            candidate.passage = self.best_passage(candidate.tree)?.map_or(0.0, |best| best.score);
        }
        ranked[..refined].sort_by(best_first);
        Ok(ranked.into_iter().map(|Candidate { tree, .. }| (tree, self.missing(tree).count())).collect())
    }

    /// Says why a tree was found, with a snippet of at most `columns`.
    pub fn explain(&self, tree: &Tree, columns: usize) -> Result<Match> {
        let correction = |(index, word): (usize, &Word)| {
            let found = self.first_variant_in(tree, index)?.correction.clone()?;
            Some(Correction { typed: word.typed.clone(), found })
        };
        let passage = self.best_passage(tree)?.map(|best| best.into_passage(self.store, columns));
        Ok(Match {
            passage: passage.transpose()?.flatten(),
            missing_words: self.missing(tree).map(|word| word.typed.clone()).collect(),
            corrections: self.words.iter().enumerate().filter_map(correction).collect(),
        })
    }

    /// Of equals, the first wins.
    fn best_passage(&self, tree: &Tree) -> Result<Option<Scored>> {
        let mut scored = Vec::new();
        for &(_, step) in &self.evidence[tree.recency].best_steps {
            let passage = self.store.passage(step)?;
            scored.extend(passage.and_then(|passage| Scored::of(passage, &self.words, &self.variants, self.secrets)));
        }
        Ok(scored.into_iter().rev().max_by(|one, other| one.score.total_cmp(&other.score)))
    }

    fn first_variant_in(&self, tree: &Tree, word: usize) -> Option<&Variant> {
        let mut variants = self.variants.iter().zip(&self.evidence[tree.recency].mentions);
        variants.find(|(variant, mentions)| variant.word == word && **mentions > 0.0).map(|(variant, _)| variant)
    }

    fn missing(&self, tree: &Tree) -> impl Iterator<Item = &Word> {
        let words = self.words.iter().enumerate();
        words.filter(|&(index, _)| self.first_variant_in(tree, index).is_none()).map(|(_, word)| word)
    }
}
