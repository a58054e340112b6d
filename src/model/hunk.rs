//! The changed lines of a text.

use similar::{Algorithm, DiffTag};

/// Comparing texts takes quadratic time. If more lines than this lie between the first difference and the last,
/// they all count as changed.
const MAX_COMPARED_LINES: usize = 4000;

/// A run of changed lines with their context.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Hunk {
    /// How many lines of the old file and of the new come before it, if that is known.
    pub start: Option<(usize, usize)>,
    pub lines: Vec<DiffLine>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DiffLine {
    pub sign: Sign,
    /// With its line end, if it has one.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sign {
    Context,
    Added,
    Removed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct LineCounts {
    pub added: Option<u64>,
    pub removed: Option<u64>,
}

impl LineCounts {
    pub fn of(hunks: &[Hunk]) -> Self {
        let count = |sign| hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.sign == sign).count() as u64;
        Self { added: Some(count(Sign::Added)), removed: Some(count(Sign::Removed)) }
    }

    /// What comparing these pairs of old and new text would count. A sync does this for every edit, so it builds no hunks.
    pub(super) fn between<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let (mut added, mut removed) = (0, 0);
        for (old, new) in pairs {
            let [old, new]: [Vec<&str>; 2] = [old, new].map(|text| text.split_terminator('\n').collect());
            let (head, tail) = shared_ends(&old, &new);
            let (old, new) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);
            let shared = if old.len() + new.len() > MAX_COMPARED_LINES { 0 } else { shared_lines(old, new) };
            (added, removed) = (added + new.len() - shared, removed + old.len() - shared);
        }
        Self { added: Some(added as u64), removed: Some(removed as u64) }
    }

    /// By how many lines the file grew.
    pub fn growth(self) -> Option<i64> {
        self.added?.checked_signed_diff(self.removed?)
    }
}

impl Hunk {
    /// Compares two texts. Every line that they share is kept as context.
    pub fn between(old: &str, new: &str) -> Self {
        let [old, new]: [Vec<&str>; 2] = [old, new].map(|text| text.split_inclusive('\n').collect());
        let (head, tail) = shared_ends(&old, &new);
        let (removed, added) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);
        let mut hunk = Self::default();
        hunk.extend(Sign::Context, &old[..head]);
        if removed.is_empty() || added.is_empty() || removed.len() + added.len() > MAX_COMPARED_LINES {
            hunk.extend(Sign::Removed, removed);
            hunk.extend(Sign::Added, added);
        } else {
            for change in similar::capture_diff_slices(Algorithm::Myers, removed, added) {
                if change.tag() == DiffTag::Equal {
                    hunk.extend(Sign::Context, &removed[change.old_range()]);
                } else {
                    hunk.extend(Sign::Removed, &removed[change.old_range()]);
                    hunk.extend(Sign::Added, &added[change.new_range()]);
                }
            }
        }
        hunk.extend(Sign::Context, &old[old.len() - tail..]);
        hunk
    }

    /// Compares two parts of a file. Their last lines go on in the file, so a missing line end is no difference.
    pub fn between_fragments(old: &str, new: &str) -> Self {
        let ended =
            |text: &str| if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") };
        Self::between(&ended(old), &ended(new))
    }

    pub fn between_files(old: &str, new: &str) -> Self {
        Self { start: Some((0, 0)), ..Self::between(old, new) }
    }

    /// Adds a line of a patch, given without its line end. Returns whether it is one.
    pub fn push_signed(&mut self, line: &str) -> bool {
        let (sign, text) = match line.split_at_checked(1) {
            Some(("+", text)) => (Sign::Added, text),
            Some(("-", text)) => (Sign::Removed, text),
            Some((" ", text)) => (Sign::Context, text),
            None if line.is_empty() => (Sign::Context, ""),
            // This is "\ No newline at end of file".
            Some(("\\", _)) => return self.lines.last_mut().map(|last| last.text.pop()).is_some(),
            _ => return false,
        };
        self.lines.push(DiffLine { sign, text: [text, "\n"].concat() });
        true
    }

    pub fn old_lines(&self) -> impl Iterator<Item = &DiffLine> {
        self.lines.iter().filter(|line| line.sign != Sign::Added)
    }

    pub fn new_lines(&self) -> impl Iterator<Item = &DiffLine> {
        self.lines.iter().filter(|line| line.sign != Sign::Removed)
    }

    pub fn old_text(&self) -> String {
        self.old_lines().map(|line| line.text.as_str()).collect()
    }

    pub fn new_text(&self) -> String {
        self.new_lines().map(|line| line.text.as_str()).collect()
    }

    /// `None` unless the old lines are in `content` once. A hunk that has neither old lines nor a place appends.
    pub(super) fn apply_to(&self, content: &str) -> Option<String> {
        let (old, new) = (self.old_text(), self.new_text());
        if old.is_empty() {
            return (self.start.is_none() || content.is_empty()).then(|| [content, &new].concat());
        }
        let mut places = content.match_indices(&old).filter(|&(at, _)| at == 0 || content[..at].ends_with('\n'));
        let (at, _) = places.next().filter(|_| places.next().is_none())?;
        Some([&content[..at], &new, &content[at + old.len()..]].concat())
    }

    fn extend(&mut self, sign: Sign, lines: &[&str]) {
        self.lines.extend(lines.iter().map(|&text| DiffLine { sign, text: text.to_owned() }));
    }
}

/// How many lines two texts share at their start, and then at their end.
fn shared_ends(old: &[&str], new: &[&str]) -> (usize, usize) {
    let head = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    (head, old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(old, new)| old == new).count())
}

/// The length of the longest common subsequence. For the few lines of most edits, a plain table is the fastest way.
fn shared_lines(old: &[&str], new: &[&str]) -> usize {
    let mut row = vec![0; new.len() + 1];
    for line in old {
        let mut diagonal = 0;
        for (index, other) in new.iter().enumerate() {
            let length = if line == other { diagonal + 1 } else { row[index].max(row[index + 1]) };
            diagonal = std::mem::replace(&mut row[index + 1], length);
        }
    }
    row[new.len()]
}
