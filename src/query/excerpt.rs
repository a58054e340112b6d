//! A line of text with its matches marked, which can be shortened around them.

use std::ops::Range;

use serde::{Serialize, Serializer};
use unicode_width::UnicodeWidthChar;

/// A word that a cut would split is dropped if at most this many bytes of it would remain.
const MAX_PARTIAL_WORD_BYTES: usize = 12;

pub(crate) struct Excerpt {
    pub text: String,
    /// The byte ranges of the matches, sorted and not overlapping.
    pub marks: Vec<Range<usize>>,
}

impl Excerpt {
    /// Shortens the text to at most `columns`, starting a little before the first mark.
    pub fn shortened(&self, columns: usize) -> Self {
        self.around(self.marks.first().cloned().unwrap_or_default(), columns)
    }

    pub(super) fn around(&self, focus: Range<usize>, columns: usize) -> Self {
        let text = self.text.as_str();
        if fit(text.chars(), columns).0 == text.len() {
            return Self { text: self.text.clone(), marks: self.marks.clone() };
        }
        let room = columns.saturating_sub(2);
        let following = fit(text[focus.start..].chars(), room - room / 3).1;
        let mut start = focus.start - fit(text[..focus.start].chars().rev(), room - following).0;
        let mut end = start + fit(text[start..].chars(), room).0;
        if start > 0 {
            let space = text[start..focus.start].find(' ');
            start += space.filter(|&at| at <= MAX_PARTIAL_WORD_BYTES).map_or(0, |at| at + 1);
        }
        if end < text.len() && end > focus.end {
            let space = text[focus.end..end].rfind(' ').map(|at| focus.end + at);
            end = space.filter(|at| end - at <= MAX_PARTIAL_WORD_BYTES).unwrap_or(end);
        }

        let [before, after] = [start > 0, end < text.len()].map(|cut| if cut { "…" } else { "" });
        let moved = |at: usize| at.clamp(start, end) - start + before.len();
        let marks = self.marks.iter().map(|mark| moved(mark.start)..moved(mark.end));
        Self {
            text: [before, &text[start..end], after].concat(),
            marks: marks.filter(|mark| !mark.is_empty()).collect(),
        }
    }

    /// Removes the indentation, except any part of it that is marked.
    pub fn unindented(&self) -> Self {
        let indentation = self.text.len() - self.text.trim_start().len();
        let cut = self.marks.first().map_or(indentation, |mark| mark.start.min(indentation));
        let marks = self.marks.iter().map(|mark| mark.start - cut..mark.end - cut).collect();
        Self { text: self.text[cut..].to_owned(), marks }
    }

    /// Splits the text into consecutive segments, each with whether it is marked.
    pub fn segments(&self) -> impl Iterator<Item = (&str, bool)> {
        let mut at = 0;
        let ends = self.marks.iter().flat_map(|mark| [(mark.start, false), (mark.end, true)]);
        ends.chain([(self.text.len(), false)])
            .map(move |(end, marked)| (&self.text[std::mem::replace(&mut at, end)..end], marked))
            .filter(|(segment, _)| !segment.is_empty())
    }
}

impl Serialize for Excerpt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

/// The bytes and columns of as many characters as fit in `room`. Each character counts as at least one column.
fn fit(characters: impl Iterator<Item = char>, room: usize) -> (usize, usize) {
    let (mut bytes, mut columns) = (0, 0);
    for character in characters {
        let width = character.width().unwrap_or(1).max(1);
        if columns + width > room {
            break;
        }
        (bytes, columns) = (bytes + character.len_utf8(), columns + width);
    }
    (bytes, columns)
}
