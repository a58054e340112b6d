//! Gathers what the index and the sessions' labels say of each tree, without reading any step.

use std::collections::HashMap;

use super::Tree;
use super::words::Word;
use crate::model::secrets::Secrets;
use crate::query::phrase::{Haystack, Phrase};
use crate::store::{Result, StepId, Store};

/// How many of a tree's steps are kept as candidates for its passage.
const BEST_STEPS: usize = 8;

/// A word in a prompt counts as this many mentions.
const PROMPT_MENTIONS: f64 = 3.0;

/// How much a prompt is preferred as a candidate.
const PROMPT_PREFERENCE: f64 = 1.5;

/// The share of its weight that a corrected word keeps.
const CORRECTION_SHARE: f64 = 0.7;

/// The share of its weight that a word adds for being in a label.
const LABEL_SHARE: f64 = 0.5;

/// The parameters of BM25. Length counts for less than the usual 0.75, since long sessions are the ones remembered.
const K1: f64 = 1.2;
const B: f64 = 0.5;

/// One reading of one word. A word's variants are adjacent, with the word itself first.
pub(super) struct Variant {
    pub word: usize,
    pub forms: Vec<Phrase>,
    pub correction: Option<String>,
    /// Greater for a word that fewer trees have.
    pub weight: f64,
}

pub(super) struct Evidence {
    /// For each variant, how much the tree mentions it.
    pub mentions: Vec<f64>,
    /// The variants that its labels have.
    in_labels: Vec<usize>,
    /// The steps that have the most weight of words, best first.
    pub best_steps: Vec<(f64, StepId)>,
}

/// A step that has a variant.
#[derive(Clone, Copy)]
struct Posting {
    step: StepId,
    variant: u16,
    is_prompt: bool,
}

/// Returns the variants with their weights, and the evidence of each tree.
pub(super) fn gather(
    store: &Store,
    trees: &[Tree],
    words: &[Word],
    secrets: Secrets,
) -> Result<(Vec<Variant>, Vec<Evidence>)> {
    let (mut variants, mut postings) = (Vec::new(), Vec::new());
    for (word, Word { readings, .. }) in words.iter().enumerate() {
        for reading in readings {
            let variant = variants.len() as u16;
            postings.extend(reading.steps.iter().map(|&step| Posting { step, variant, is_prompt: false }));
            variants.push(Variant {
                word,
                forms: reading.forms.clone(),
                correction: reading.correction.clone(),
                weight: 0.0,
            });
        }
    }
    postings.sort_by_key(|posting| posting.step);
    let mut prompts = store.prompt_steps()?.into_iter().peekable();
    for posting in &mut postings {
        while prompts.next_if(|&prompt| prompt < posting.step).is_some() {}
        posting.is_prompt = prompts.peek() == Some(&posting.step);
    }

    let members = trees.iter().flat_map(|tree| tree.members.iter().map(|member| (member.row, tree.recency)));
    let (tree_of, runs): (HashMap<_, _>, _) = (members.collect(), store.step_runs()?);
    let stretches = runs.split(&postings, |posting| posting.step);
    let stretches = Vec::from_iter(stretches.filter_map(|(session, found)| Some((*tree_of.get(&session)?, found))));

    let mut evidence =
        Vec::from_iter(trees.iter().map(|tree| Evidence::of_labels(&tree.root().labels, &variants, secrets)));
    for &(tree, postings) in &stretches {
        for posting in postings {
            evidence[tree].mentions[usize::from(posting.variant)] +=
                if posting.is_prompt { PROMPT_MENTIONS } else { 1.0 };
        }
    }
    for (index, variant) in variants.iter_mut().enumerate() {
        let having = evidence.iter().filter(|evidence| evidence.mentions[index] > 0.0).count();
        let rarity = (1.0 + trees.len() as f64 / having.max(1) as f64).ln();
        variant.weight = if variant.correction.is_some() { rarity * CORRECTION_SHARE } else { rarity };
    }
    for (tree, postings) in stretches.into_iter().filter(|&(tree, _)| trees[tree].is_wanted) {
        postings.chunk_by(|one, next| one.step == next.step).for_each(|step| evidence[tree].offer(step, &variants));
    }
    Ok((variants, evidence))
}

impl Evidence {
    /// Labels are not in the index.
    fn of_labels(labels: &str, variants: &[Variant], secrets: Secrets) -> Self {
        let variants_in = |labels: &str| {
            let labels = Haystack::new(labels);
            Vec::from_iter((0..variants.len()).filter(|&variant| labels.has_any(&variants[variant].forms)))
        };
        let mut in_labels = variants_in(labels);
        if secrets == Secrets::Masked && !in_labels.is_empty() {
            in_labels = variants_in(&secrets.text(labels));
        }
        let mentions = (0..variants.len()).map(|variant| f64::from(in_labels.contains(&variant))).collect();
        Self { mentions, in_labels, best_steps: Vec::new() }
    }

    /// Keeps the step that has these postings if it is among the best so far.
    fn offer(&mut self, postings: &[Posting], variants: &[Variant]) {
        let Posting { step, is_prompt, .. } = postings[0];
        let weight = total(postings.iter().map(|posting| (&variants[usize::from(posting.variant)], 1.0)));
        let score = if is_prompt { weight * PROMPT_PREFERENCE } else { weight };
        if self.best_steps.get(BEST_STEPS - 1).is_none_or(|&(worst, _)| score > worst) {
            self.best_steps.truncate(BEST_STEPS - 1);
            self.best_steps.insert(self.best_steps.partition_point(|&(other, _)| other >= score), (score, step));
        }
    }

    /// The weight of the words that the tree has anywhere.
    pub fn coverage(&self, variants: &[Variant]) -> f64 {
        total(variants.iter().zip(self.mentions.iter().map(|mentions| mentions.min(1.0))))
    }

    /// BM25 with the tree as the document, and a bonus for words in its labels. A tree of average size has `length` 1.
    pub fn score(&self, variants: &[Variant], length: f64) -> f64 {
        let damping = K1 * (1.0 - B + B * length);
        let shares = self.mentions.iter().map(|mentions| mentions / (mentions + damping));
        total(variants.iter().zip(shares))
            + total(self.in_labels.iter().map(|&variant| (&variants[variant], LABEL_SHARE)))
    }
}

/// Adds up a share of each variant's weight. Of one word's variants only the best counts.
fn total<'a>(shares: impl Iterator<Item = (&'a Variant, f64)>) -> f64 {
    let (mut sum, mut word, mut best) = (0.0, 0, 0.0_f64);
    for (variant, share) in shares {
        if variant.word != word {
            (sum, word, best) = (sum + best, variant.word, 0.0);
        }
        best = best.max(variant.weight * share);
    }
    sum + best
}
