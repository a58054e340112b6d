//! Finds where the lines that a hunk added are in a file now.
//!
//! Both texts are compared without what formatters change: spaces, line breaks, commas, semicolons and the kind of
//! quote. So a line is still found after it has been indented, wrapped or joined.

use std::ops::{Range, RangeInclusive};

use crate::model::{Hunk, Sign};

/// The length of the pieces of text that are indexed, and so of the shortest match.
const GRAM: usize = 8;

/// A match of fewer significant bytes may be a common line that someone else wrote.
pub(super) const STRONG_MATCH: usize = 48;

/// A piece that occurs more often than this starts no match. A match that starts elsewhere still covers it.
const MAX_OCCURRENCES: usize = 48;

/// How far a match may reach back into the one before it, which bounds the work on repetitive text.
const MAX_OVERLAP: usize = 2000;

/// How far, in significant bytes, a run may have moved from its neighbour and still be told from its twins by that.
const MAX_DRIFT: usize = 400;

const NONE: u32 = u32::MAX;

/// Lines, with only their significant bytes.
struct Text {
    bytes: Vec<u8>,
    /// Where each line ends in `bytes`.
    ends: Vec<usize>,
}

/// A file, indexed for matching.
pub(super) struct Matcher {
    text: Text,
    /// A hash table of the file's pieces: the last offset with each hash, and for each offset the one before it.
    heads: Vec<u32>,
    earlier: Vec<u32>,
}

/// A run of a hunk's text that the file has too.
pub(super) struct Match {
    /// In significant bytes.
    pub length: usize,
    /// It is all of the hunk's new text.
    pub is_whole: bool,
    /// The file's lines that it accounts for, at each place where the file has it.
    pub places: Vec<Vec<usize>>,
    /// The hunk has only a part of some of those lines.
    pub has_partial_line: bool,
}

struct Run {
    range: Range<usize>,
    /// Where it starts in the file.
    places: Vec<usize>,
}

pub(super) fn significant(line: &str) -> impl Iterator<Item = u8> {
    let kept = line.bytes().filter(|byte| !byte.is_ascii_whitespace() && !matches!(byte, b',' | b';'));
    kept.map(|byte| if byte == b'\'' { b'"' } else { byte })
}

/// Whether a line has enough in it to be placed by its own text. A blank line or a lone brace has not.
pub(super) fn is_substantial(line: &str) -> bool {
    let is_closing = ["end", "else", "done", "esac", "fi"].contains(&line.trim_matches(|c: char| !c.is_alphanumeric()));
    !is_closing && line.contains(char::is_alphanumeric)
}

impl Text {
    fn new<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        let mut text = Self { bytes: Vec::new(), ends: Vec::new() };
        for line in lines {
            text.bytes.extend(significant(line));
            text.ends.push(text.bytes.len());
        }
        text
    }

    fn line(&self, index: usize) -> Range<usize> {
        index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]
    }

    /// The lines that have any byte in `range`.
    fn lines_in(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let lines = self.ends.partition_point(|&end| end <= range.start)..self.ends.len();
        lines.take_while(move |&line| self.line(line).start < range.end).filter(|&line| !self.line(line).is_empty())
    }
}

impl Matcher {
    pub fn new(lines: &[&str]) -> Self {
        let text = Text::new(lines.iter().copied());
        let (mut heads, mut earlier) = (vec![NONE; (text.bytes.len() * 2).next_power_of_two()], Vec::new());
        for (offset, gram) in (0..).zip(text.bytes.array_windows()) {
            let slot = slot(gram, heads.len());
            earlier.push(std::mem::replace(&mut heads[slot], offset));
        }
        Self { text, heads, earlier }
    }

    /// Whether the file may have any of this text. It saves comparing an edit's old text with its new.
    pub fn may_contain(&self, text: &str) -> bool {
        let text = Text::new(text.lines());
        self.runs(&text.bytes).iter().any(|run| {
            run.range.len() == text.bytes.len()
                || text.lines_in(run.range.clone()).any(|it| covers(&run.range, &text.line(it)))
        })
    }

    /// Whether the file has a run of this text that is as long as the end of `lengths`, or else has all of the text and
    /// that is no shorter than their start. It is quick, since a long run can be found from a few of its pieces.
    pub fn has_run(&self, text: &str, lengths: &RangeInclusive<usize>) -> bool {
        let text: Vec<u8> = significant(text).collect();
        let needed = text.len().clamp(*lengths.start(), *lengths.end());
        text.array_windows()
            .enumerate()
            .step_by(needed.div_ceil(GRAM))
            .any(|(at, gram)| self.occurrences(gram).any(|place| self.extend(&text, 0..at, place).len() >= needed))
    }

    /// `is_fragment` says that the hunk may begin and end inside a line.
    pub fn find(&self, hunk: &Hunk, is_fragment: bool) -> Vec<Match> {
        let text = Text::new(hunk.new_lines().map(|line| line.text.as_str()));
        let mut is_unplaced: Vec<bool> = hunk.new_lines().map(|line| line.sign == Sign::Added).collect();
        let mut runs = self.runs(&text.bytes);
        keep_near_neighbours(&mut runs);
        // Each added line belongs to the longest run that has all of it.
        runs.sort_by_key(|run| std::cmp::Reverse(run.range.len()));
        let matches = runs.into_iter().filter_map(|Run { range, places }| {
            let covered = text.lines_in(range.clone()).filter(|&line| covers(&range, &text.line(line)));
            let added: Vec<_> = covered.filter(|&line| std::mem::take(&mut is_unplaced[line])).collect();
            let (is_whole, mut has_partial_line) = (range.len() == text.bytes.len(), false);
            let lines_at = |place: usize| {
                let in_file = |part: Range<usize>| place + part.start - range.start..place + part.end - range.start;
                let matched = in_file(range.clone());
                let mut lines: Vec<_> =
                    added.iter().flat_map(|&line| self.text.lines_in(in_file(text.line(line)))).collect();
                lines.dedup();
                lines.retain(|&line| {
                    let is_partial = !covers(&matched, &self.text.line(line));
                    has_partial_line |= is_partial && is_fragment && is_whole;
                    !is_partial || is_fragment && is_whole
                });
                lines
            };
            let places: Vec<_> = places.into_iter().map(lines_at).filter(|lines| !lines.is_empty()).collect();
            (!places.is_empty()).then_some(Match { length: range.len(), is_whole, places, has_partial_line })
        });
        matches.collect()
    }

    /// Covers `text` from its start with the longest runs that the file has too.
    fn runs(&self, text: &[u8]) -> Vec<Run> {
        if text.len() < GRAM {
            let lines = (0..self.text.ends.len()).map(|line| self.text.line(line));
            let places = lines.filter(|line| self.text.bytes[line.clone()] == *text).map(|line| line.start);
            return vec![Run { range: 0..text.len(), places: places.take(MAX_OCCURRENCES).collect() }];
        }
        let (mut runs, mut at) = (Vec::<Run>::new(), 0);
        while let Some(gram) = text[at..].first_chunk() {
            let earliest = runs.last().map_or(0, |last| last.range.end.saturating_sub(MAX_OVERLAP));
            let mut best = Run { range: at..at, places: Vec::new() };
            for place in self.occurrences(gram) {
                let range = self.extend(text, earliest.min(at)..at, place);
                let back = at - range.start;
                if range.len() > best.range.len() {
                    best = Run { range, places: vec![place - back] };
                } else if range == best.range {
                    best.places.push(place - back);
                }
            }
            // The next piece is the first to reach past this run, so that no longer run is skipped.
            at = (best.range.end + 1).saturating_sub(GRAM).max(at + 1);
            runs.extend(Some(best).filter(|best| !best.places.is_empty()));
        }
        runs
    }

    /// The part of `text` that equals the file when the end of `behind` is laid on `place`. It starts within `behind`.
    fn extend(&self, text: &[u8], behind: Range<usize>, place: usize) -> Range<usize> {
        let ((before, after), at) = (self.text.bytes.split_at(place), behind.end);
        at - common_length(text[behind].iter().rev(), before.iter().rev())
            ..at + common_length(text[at..].iter(), after.iter())
    }

    fn occurrences(&self, gram: &[u8; GRAM]) -> impl Iterator<Item = usize> {
        let offset = |offset: u32| (offset != NONE).then_some(offset as usize);
        let first = offset(self.heads[slot(gram, self.heads.len())]);
        let chain = std::iter::successors(first, move |&place| offset(self.earlier[place]));
        let limit = if chain.clone().nth(MAX_OCCURRENCES).is_some() { 0 } else { MAX_OCCURRENCES };
        chain.take(limit).filter(move |&place| self.text.bytes[place..].starts_with(gram))
    }
}

/// Where the file has a run at several places, keeps the one that is beside the rest of the hunk.
fn keep_near_neighbours(runs: &mut [Run]) {
    let count = runs.len();
    let shift = |run: &Run, place: usize| place as isize - run.range.start as isize;
    let mut narrow = |order: &mut dyn Iterator<Item = usize>| {
        let mut expected = None;
        for index in order {
            let run = &mut runs[index];
            let drift = |place: usize| expected.map_or(usize::MAX, |expected| shift(run, place).abs_diff(expected));
            let nearest = run.places.iter().copied().min_by_key(|&place| drift(place));
            if let Some(place) = nearest.filter(|&place| drift(place) <= MAX_DRIFT) {
                run.places = vec![place];
            }
            // A short run can be unique by chance.
            if run.places.len() == 1 && run.range.len() >= STRONG_MATCH {
                expected = Some(shift(run, run.places[0]));
            }
        }
    };
    narrow(&mut (0..count));
    narrow(&mut (0..count).rev());
}

fn slot(gram: &[u8; GRAM], slots: usize) -> usize {
    (u64::from_le_bytes(*gram).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & (slots - 1)
}

fn covers(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

fn common_length<'a>(one: impl Iterator<Item = &'a u8>, other: impl Iterator<Item = &'a u8>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).count()
}
