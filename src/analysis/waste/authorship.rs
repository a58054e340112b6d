//! Remembers which step wrote which text, to tell when a later step takes that text out again.
//!
//! Text is compared in runs of three words, so that reformatting or a rename loses little of it.

use std::collections::{BTreeMap, HashMap};

use super::edits::Edit;
use super::step::{Index, Step};
use super::words::{file_name, is_same_path, is_scratch};
use crate::model::Digest;

/// Smaller edits are adjusted in the course of any work.
const MIN_SIZE: usize = 10;
const MIN_SHARE: f64 = 0.7;

/// What a step took out of an earlier step's edit.
pub(super) struct Removal {
    pub path: String,
    pub index: Index,
    pub position: u64,
    /// How many runs of words that edit added.
    pub size: usize,
    /// The share of them that is gone by now.
    pub share: f64,
    /// The removing step added little of its own.
    pub only_removes: bool,
}

impl Removal {
    /// Whether most of a sizeable edit is gone, or all of a smaller one with little in its place.
    pub fn is_discarded(&self) -> bool {
        self.size >= MIN_SIZE && self.share >= MIN_SHARE
            || self.size >= MIN_SIZE / 2 && self.share >= 1.0 && self.only_removes
    }
}

/// The files that the agent has edited, by name. Agents give one file's path in several forms.
#[derive(Default)]
pub(super) struct Authorship(HashMap<String, Vec<File>>);

#[derive(Default)]
struct File {
    path: String,
    /// For each run of words, the step that wrote each occurrence, in order.
    authors: HashMap<Digest, Vec<Index>>,
    edits: HashMap<Index, Contribution>,
}

#[derive(Default)]
struct Contribution {
    position: u64,
    size: usize,
    lost: usize,
}

impl Authorship {
    /// Takes in the next step. `committed` is the last step that made a commit.
    pub fn add(&mut self, step: &Step, committed: Option<Index>) -> Vec<Removal> {
        let mut removals = Vec::new();
        for path in step.restored.iter().filter(|_| step.failure().is_none()) {
            let is_within = |file: &&mut File| path == "." || is_same_path(&file.path, path);
            for file in self.0.values_mut().flatten().filter(is_within) {
                let uncommitted = file.runs_where(|author| Some(author) > committed);
                removals.extend(file.remove(uncommitted, true));
            }
        }
        for edit in step.applied_edits().iter().filter(|edit| !is_scratch(&edit.path)) {
            removals.extend(self.file(&edit.path).apply(edit, step));
        }
        removals.retain(|removal| removal.index != step.index);
        removals.sort_by(|one, other| (one.index, &one.path).cmp(&(other.index, &other.path)));
        removals
    }

    fn file(&mut self, path: &str) -> &mut File {
        let files = self.0.entry(file_name(path).to_owned()).or_default();
        let place = files.iter().position(|file| is_same_path(&file.path, path)).unwrap_or(files.len());
        if place == files.len() {
            files.push(File { path: path.to_owned(), ..File::default() });
        }
        &mut files[place]
    }
}

impl File {
    fn runs_where(&self, is_wanted: impl Fn(Index) -> bool) -> Vec<Digest> {
        let occurrences =
            self.authors.iter().flat_map(|(run, authors)| authors.iter().map(move |author| (*run, *author)));
        occurrences.filter(|(_, author)| is_wanted(*author)).map(|(run, _)| run).collect()
    }

    fn apply(&mut self, edit: &Edit, step: &Step) -> Vec<Removal> {
        let old = if edit.is_whole { self.runs_where(|_| true) } else { runs(&edit.old) };
        let new = runs(&edit.new);
        let (removed, added) = (without(&old, &new), without(&new, &old));
        let only_removes = added.len() * 2 <= removed.len();
        let removals = self.remove(removed, only_removes);
        let own = self.edits.entry(step.index).or_default();
        (own.position, own.size) = (step.position, own.size + added.len());
        added.into_iter().for_each(|run| self.authors.entry(run).or_default().push(step.index));
        removals
    }

    fn remove(&mut self, runs: Vec<Digest>, only_removes: bool) -> Vec<Removal> {
        let mut lost = BTreeMap::<Index, usize>::new();
        for run in runs {
            let Some(mut authors) = self.authors.remove(&run) else { continue };
            authors.pop().into_iter().for_each(|index| *lost.entry(index).or_default() += 1);
            self.authors.extend((!authors.is_empty()).then_some((run, authors)));
        }
        let removal = |(index, lost)| {
            let edit: &mut Contribution = self.edits.get_mut(&index)?;
            edit.lost += lost;
            let (position, size, share) = (edit.position, edit.size, edit.lost as f64 / edit.size as f64);
            Some(Removal { path: self.path.clone(), index, position, size, share, only_removes })
        };
        lost.into_iter().filter_map(removal).collect()
    }
}

fn runs(text: &str) -> Vec<Digest> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let words: Vec<Digest> = words.map(Digest::of).collect();
    let digest = |run: &[Digest]| run.iter().copied().fold(Digest::default(), Digest::and_digest);
    words.windows(words.len().clamp(1, 3)).map(digest).collect()
}

/// What is left of `runs` when each of `others` has cancelled one equal run.
fn without(runs: &[Digest], others: &[Digest]) -> Vec<Digest> {
    let mut counts = HashMap::<Digest, usize>::new();
    others.iter().for_each(|run| *counts.entry(*run).or_default() += 1);
    let is_left = |run: &Digest| counts.get_mut(run).filter(|count| **count > 0).map(|count| *count -= 1).is_none();
    runs.iter().copied().filter(is_left).collect()
}
