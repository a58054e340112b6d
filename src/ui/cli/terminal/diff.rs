//! Prints a unified diff, with the changed words marked.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use similar::{Algorithm, DiffTag};

use super::{BAD, BOLD, GOOD, Out, PLAIN, clean};
use crate::model::{DiffLine, DiffPart, FileDiff, Sign};

const RANGE: Style = AnsiColor::Cyan.on_default();

/// Comparing words takes quadratic time, and marks in a longer change help nobody.
const MAX_COMPARED_WORDS: usize = 2000;

/// Each line begins with `margin`.
pub fn write_diff(diff: &FileDiff, margin: &str, out: &mut Out) -> io::Result<()> {
    for part in diff.parts() {
        match part {
            DiffPart::Header(line) => writeln!(out, "{margin}{}", out.paint(BOLD, line))?,
            DiffPart::Range(line) => writeln!(out, "{margin}{}", out.paint(RANGE, line))?,
            DiffPart::Lines(lines) => {
                let is_context = |line: &DiffLine| line.sign == Sign::Context;
                lines
                    .chunk_by(|one, next| is_context(one) == is_context(next))
                    .try_for_each(|run| write_run(run, margin, out))?;
            }
        }
    }
    Ok(())
}

/// A run is all context, or all removed and added lines.
fn write_run(run: &[DiffLine], margin: &str, out: &mut Out) -> io::Result<()> {
    let texts: Vec<_> = run.iter().map(|line| clean(line.text.trim_end_matches(['\r', '\n']))).collect();
    let side =
        |sign| run.iter().zip(&texts).filter(move |(line, _)| line.sign == sign).flat_map(|(_, text)| words(text));
    let [mut removed, mut added] =
        changed_words(side(Sign::Removed).collect(), side(Sign::Added).collect()).map(Vec::into_iter);
    for (line, text) in run.iter().zip(&texts) {
        let (style, mut marks) = match line.sign {
            Sign::Context => (PLAIN, None),
            Sign::Removed => (BAD, Some(&mut removed)),
            Sign::Added => (GOOD, Some(&mut added)),
        };
        let mut spans = vec![(false, line.sign.symbol().to_string())];
        for word in words(text) {
            let is_marked = marks.as_mut().and_then(Iterator::next).unwrap_or(false);
            match spans.last_mut().filter(|(marked, _)| *marked == is_marked) {
                Some((_, span)) => span.push_str(word),
                None => spans.push((is_marked, word.to_owned())),
            }
        }
        write!(out, "{margin}")?;
        for (is_marked, span) in spans {
            write!(out, "{}", out.paint(if is_marked { style.invert() } else { style }, span))?;
        }
        writeln!(out, "{}", line.ending().trim_end().replace('\n', &format!("\n{margin}")))?;
    }
    Ok(())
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
