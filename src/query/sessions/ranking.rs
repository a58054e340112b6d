//! Ranks sessions by words. The index alone gives a first order, and the best sessions' text then refines it.

use std::collections::HashMap;

use serde::Serialize;

use super::Tree;
use super::passage::{BestPassage, Reader};
use super::words::{Lookup, Word};
use crate::model::secrets::Secrets;
use crate::query::phrase::Haystack;
use crate::query::search::Terms;
use crate::store::{Result, StepId, Store, Vocabulary};

/// How many sessions have their text read. The number is independent of the limit, so that raising the limit
/// only appends sessions.
const REFINED: usize = 30;

/// How many of a session's steps are read.
const STEPS_READ: usize = 8;

/// Why a session was found.
#[derive(Serialize)]
pub(crate) struct Match {
    /// `None` if only its title, project or branch matches.
    pub passage: Option<BestPassage>,
    /// The typed words that it has in no form.
    pub missing_words: Vec<String>,
    pub corrections: Vec<Correction>,
}

/// A typed word that a session lacks, and the one that it has instead.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Correction {
    pub typed: String,
    pub found: String,
}

/// One reading of one word.
#[derive(Clone, Copy)]
pub(super) struct Clue {
    pub word: usize,
    pub reading: usize,
    /// Greater for a word that fewer sessions have, and less for a correction.
    pub weight: f64,
}

/// What the index says of one tree.
#[derive(Clone)]
pub(crate) struct Evidence {
    /// For each clue, how much the tree mentions it.
    mentions: Vec<f64>,
    /// The clues that its title, project or branch has.
    in_labels: Vec<usize>,
    /// The steps that have the most weight of words, best first.
    best_steps: Vec<(f64, StepId)>,
    score: f64,
}

pub(crate) struct Ranker<'a> {
    store: &'a Store,
    secrets: Secrets,
    trees: &'a [Tree],
    words: Vec<Word>,
    clues: Vec<Clue>,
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
        let clues = words.iter().enumerate().flat_map(|(word, Word { readings, .. })| {
            (0..readings.len()).map(move |reading| Clue { word, reading, weight: 0.0 })
        });
        let clues = Vec::from_iter(clues);
        let blank =
            Evidence { mentions: vec![0.0; clues.len()], in_labels: Vec::new(), best_steps: Vec::new(), score: 0.0 };
        let mut ranker = Self { store, secrets, trees, words, clues, evidence: vec![blank; trees.len()] };
        ranker.read_labels();
        ranker.read_index()?;
        ranker.score(steps_in_archive as f64 / trees.len().max(1) as f64);
        Ok(ranker)
    }

    /// The wanted trees that have any of the words, best first, with how many words each lacks.
    pub fn ranked(&self) -> Result<Vec<(&'a Tree, usize)>> {
        let candidates = self.trees.iter().zip(&self.evidence).filter(|(tree, evidence)| {
            tree.is_wanted && evidence.score > 0.0 && self.missing(evidence).all(|word| !word.is_required)
        });
        let mut ranked: Vec<_> = candidates.map(|(tree, evidence)| (evidence.score, tree, evidence)).collect();
        let first = 0.3;
        let estimate = |it: &(f64, &Tree, &Evidence)| it.0 + first * it.2.best_steps.first().map_or(0.0, |it| it.0);
        ranked.sort_by(|one, other| estimate(other).total_cmp(&estimate(one)));
        let refined = ranked.len().min(REFINED);
        for (score, _, evidence) in &mut ranked[..refined] {
            *score += self.reader().best(evidence.steps())?.map_or(0.0, |best| best.score);
        }
        ranked[..refined].sort_by(|one, other| other.0.total_cmp(&one.0));
        Ok(ranked.into_iter().map(|(_, tree, evidence)| (tree, self.missing(evidence).count())).collect())
    }

    /// Says why a tree was found, with a snippet of at most `columns`.
    pub fn explain(&self, tree: &Tree, columns: usize) -> Result<Match> {
        let evidence = &self.evidence[tree.recency];
        let correction = |(index, word): (usize, &Word)| {
            let found = word.readings[self.readings_in(evidence, index).next()?].correction.clone()?;
            Some(Correction { typed: word.typed.clone(), found })
        };
        let best = self.reader().best(evidence.steps())?;
        Ok(Match {
            passage: best.map(|best| best.into_passage(self.store, columns)).transpose()?.flatten(),
            missing_words: self.missing(evidence).map(|word| word.typed.clone()).collect(),
            corrections: self.words.iter().enumerate().filter_map(correction).collect(),
        })
    }

    fn reader(&self) -> Reader<'_> {
        Reader { store: self.store, secrets: self.secrets, words: &self.words, clues: &self.clues }
    }

    fn readings_in(&self, evidence: &Evidence, word: usize) -> impl Iterator<Item = usize> {
        let clues = self.clues.iter().zip(&evidence.mentions);
        clues.filter(move |(clue, mentions)| clue.word == word && **mentions > 0.0).map(|(clue, _)| clue.reading)
    }

    fn missing(&self, evidence: &Evidence) -> impl Iterator<Item = &Word> {
        let words = self.words.iter().enumerate();
        words.filter(|&(index, _)| self.readings_in(evidence, index).next().is_none()).map(|(_, word)| word)
    }

    /// An agent's own title is not in the index.
    fn read_labels(&mut self) {
        for (tree, evidence) in self.trees.iter().zip(&mut self.evidence) {
            let clues_in = |labels: &str| {
                let labels = Haystack::new(labels);
                let is_there = |clue: &Clue| labels.has_any(&self.words[clue.word].readings[clue.reading].forms);
                Vec::from_iter((0..self.clues.len()).filter(|&clue| is_there(&self.clues[clue])))
            };
            evidence.in_labels = clues_in(&tree.root().labels);
            if self.secrets == Secrets::Masked && !evidence.in_labels.is_empty() {
                evidence.in_labels = clues_in(&self.secrets.text(&tree.root().labels));
            }
            evidence.in_labels.iter().for_each(|&clue| evidence.mentions[clue] += 1.0);
        }
    }

    fn read_index(&mut self) -> Result<()> {
        let members = self.trees.iter().flat_map(|tree| tree.members.iter().map(|member| (member.row, tree.recency)));
        let tree_of: HashMap<_, _> = members.collect();
        let (runs, prompts) = (self.store.step_runs()?, self.store.prompt_steps()?);
        let mut found: Vec<(StepId, usize)> = Vec::new();
        for (index, clue) in self.clues.iter().enumerate() {
            found.extend(self.words[clue.word].readings[clue.reading].steps.iter().map(|&step| (step, index)));
        }
        found.sort_by_key(|&(step, _)| step);
        let stretches = runs.split(&found, |&(step, _)| step);
        let stretches = Vec::from_iter(stretches.filter_map(|(session, found)| Some((*tree_of.get(&session)?, found))));
        // Each step of a stretch, with whether it is a prompt.
        let steps_of = |found: &'_ [(StepId, usize)]| {
            let mut prompts = prompts[prompts.partition_point(|&prompt| prompt < found[0].0)..].iter().peekable();
            move |step: StepId| {
                while prompts.next_if(|&&prompt| prompt < step).is_some() {}
                prompts.peek() == Some(&&step)
            }
        };

        let prompt_mentions = 3.0;
        for &(tree, found) in &stretches {
            let mut is_prompt = steps_of(found);
            for &(step, clue) in found {
                self.evidence[tree].mentions[clue] += if is_prompt(step) { prompt_mentions } else { 1.0 };
            }
        }
        for (index, clue) in self.clues.iter_mut().enumerate() {
            let having = self.evidence.iter().filter(|evidence| evidence.mentions[index] > 0.0).count();
            let rarity = (1.0 + self.trees.len() as f64 / having.max(1) as f64).ln();
            clue.weight = if clue.reading == 0 { rarity } else { rarity * 0.7 };
        }
        let prompt_weight = 1.5;
        for (tree, found) in stretches.into_iter().filter(|&(tree, _)| self.trees[tree].is_wanted) {
            let (best, mut is_prompt) = (&mut self.evidence[tree].best_steps, steps_of(found));
            for in_step in found.chunk_by(|one, next| one.0 == next.0) {
                let (step, clues) = (in_step[0].0, in_step.iter().map(|&(_, clue)| (self.clues[clue], 1.0)));
                let score = total(clues) * if is_prompt(step) { prompt_weight } else { 1.0 };
                if best.get(STEPS_READ - 1).is_none_or(|&(worst, _)| score > worst) {
                    best.truncate(STEPS_READ - 1);
                    best.insert(best.partition_point(|&(other, _)| other >= score), (score, step));
                }
            }
        }
        Ok(())
    }

    /// BM25 with a session as the document, and a bonus for words in its labels.
    fn score(&mut self, average_steps: f64) {
        let (k1, b, label, floor) = (1.2, 0.5, 0.5, 0.0);
        for (tree, evidence) in self.trees.iter().zip(&mut self.evidence) {
            let damping = k1 * (1.0 - b + b * tree.steps() as f64 / average_steps.max(1.0));
            let shares = evidence
                .mentions
                .iter()
                .map(|&mentions| if mentions > 0.0 { floor + mentions / (mentions + damping) } else { 0.0 });
            let in_labels = evidence.in_labels.iter().map(|&clue| (self.clues[clue], label));
            evidence.score = total(self.clues.iter().copied().zip(shares)) + total(in_labels);
        }
    }
}

impl Evidence {
    fn steps(&self) -> impl Iterator<Item = StepId> {
        self.best_steps.iter().map(|&(_, step)| step)
    }
}

/// Adds up a share of each clue's weight. Of one word's readings, which must be adjacent, only the best counts.
fn total(shares: impl Iterator<Item = (Clue, f64)>) -> f64 {
    let (mut sum, mut word, mut best) = (0.0, 0, 0.0_f64);
    for (clue, share) in shares {
        if clue.word != word {
            (sum, word, best) = (sum + best, clue.word, 0.0);
        }
        best = best.max(clue.weight * share);
    }
    sum + best
}
