//! Finds the words that changed in the lines of a diff.

use similar::{Algorithm, DiffTag};

use crate::model::text::clean;
use crate::model::{DiffLine, Sign};

/// Comparing words takes quadratic time, and marks in a longer change help nobody.
const MAX_COMPARED_WORDS: usize = 2000;

/// A part of a line, safe to print.
pub(super) struct Span {
    pub is_changed: bool,
    pub text: String,
}

/// Each line in spans, without its end. The first span is unchanged, and may be empty.
pub(super) fn marked_lines(lines: &[DiffLine]) -> impl Iterator<Item = (&DiffLine, Vec<Span>)> {
    let is_context = |line: &DiffLine| line.sign == Sign::Context;
    lines.chunk_by(move |one, next| is_context(one) == is_context(next)).flat_map(marked_run)
}

/// A run is all context, or all removed and added lines.
fn marked_run(run: &[DiffLine]) -> Vec<(&DiffLine, Vec<Span>)> {
    let texts: Vec<_> = run.iter().map(|line| clean(line.text.trim_end_matches(['\r', '\n']))).collect();
    let side =
        |sign| run.iter().zip(&texts).filter(move |(line, _)| line.sign == sign).flat_map(|(_, text)| words(text));
    let [mut removed, mut added] =
        changed_words(side(Sign::Removed).collect(), side(Sign::Added).collect()).map(Vec::into_iter);
    let mut lines = Vec::new();
    for (line, text) in run.iter().zip(&texts) {
        let marks = if line.sign == Sign::Removed { &mut removed } else { &mut added };
        let mut spans = vec![Span { is_changed: false, text: String::new() }];
        for word in words(text) {
            let is_changed = marks.next().unwrap_or(false);
            match spans.last_mut().filter(|span| span.is_changed == is_changed) {
                Some(span) => span.text.push_str(word),
                None => spans.push(Span { is_changed, text: word.to_owned() }),
            }
        }
        lines.push((line, spans));
    }
    lines
}

/// Splits a line into names, runs of spaces, and single other characters.
fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_name = |character: char| character.is_alphanumeric() || character == '_';
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let continues = |next: char| is_name(first) && is_name(next) || first.is_whitespace() && next.is_whitespace();
        let word;
        (word, rest) = rest.split_at(rest.find(|next| !continues(next)).unwrap_or(rest.len()).max(first.len_utf8()));
        Some(word)
    })
}

/// Whether each old word and each new word changed. None is marked if the two sides have little in common.
fn changed_words(old: Vec<&str>, new: Vec<&str>) -> [Vec<bool>; 2] {
    if old.is_empty() || new.is_empty() || old.len() + new.len() > MAX_COMPARED_WORDS {
        return Default::default();
    }
    let (mut marks, mut shared) = ([vec![true; old.len()], vec![true; new.len()]], 0);
    let size = |words: &[&str]| words.iter().map(|word| word.trim().len()).sum::<usize>();
    for same in
        similar::capture_diff_slices(Algorithm::Myers, &old, &new).iter().filter(|it| it.tag() == DiffTag::Equal)
    {
        // A space between two changed words is part of the change.
        let is_inner_space = same.old_range().start > 0 && size(&old[same.old_range()]) == 0;
        marks[0][same.old_range()].fill(is_inner_space);
        marks[1][same.new_range()].fill(is_inner_space);
        shared += size(&old[same.old_range()]);
    }
    if shared * 3 >= size(&old).max(size(&new)) { marks } else { Default::default() }
}
