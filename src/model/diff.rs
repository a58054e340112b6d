//! A file's changes in the form of a unified diff, for any output.

use std::ops::Range;

use super::text::{clean, clean_line};
use super::{Change, DiffLine, Hunk, LineCounts, Operation, Sign};

const CONTEXT_LINES: usize = 3;

/// `git apply` looks for a hunk anywhere in the file, unless it claims to begin at the first line.
const UNKNOWN_START: (usize, usize) = (1, 1);

#[derive(Clone, Debug)]
pub(crate) struct FileDiff {
    pub path: String,
    pub moved_from: Option<String>,
    pub operation: Operation,
    /// With all the context that is known.
    pub hunks: Vec<Hunk>,
    /// The hunks are new text that took the place of text which was not recorded.
    pub lacks_old_text: bool,
}

/// A part of a unified diff.
pub(crate) enum DiffPart<'a> {
    /// A line that names the file. It is safe to print.
    Header(String),
    /// The line that begins a hunk, or a remark in place of one.
    Range(String),
    /// With the number of old and of new lines before them, if that is known.
    Lines(&'a [DiffLine], Option<(usize, usize)>),
}

impl FileDiff {
    pub fn new(path: String, moved_from: Option<String>, operation: Operation, change: Change) -> Self {
        let is_partial = matches!(change, Change::Content(_) | Change::Cell(_) | Change::Unknown);
        let lacks_old_text = is_partial && operation != Operation::Create;
        Self { path, moved_from, operation, hunks: change.into_hunks(), lacks_old_text }
    }

    /// Makes the paths that are within `folder` relative to it.
    pub fn relative_to(self, folder: Option<&str>) -> Self {
        let relative = |path: String| relative_path(&path, folder).to_owned();
        Self { path: relative(self.path), moved_from: self.moved_from.map(relative), ..self }
    }

    pub fn line_counts(&self) -> LineCounts {
        let counts = LineCounts::of(&self.hunks);
        let lacks_new_text = self.lacks_old_text && self.hunks.is_empty() && self.operation != Operation::Delete;
        LineCounts {
            added: counts.added.filter(|_| !lacks_new_text),
            removed: counts.removed.filter(|_| !self.lacks_old_text),
        }
    }

    pub fn parts(&self) -> Vec<DiffPart<'_>> {
        let (old, new) = (clean_line(self.moved_from.as_ref().unwrap_or(&self.path)), clean_line(&self.path));
        let side = |prefix: &str, path: &str, is_absent: bool| match path {
            _ if is_absent => "/dev/null".to_owned(),
            _ if path.starts_with('/') => path.to_owned(),
            _ => format!("{prefix}{path}"),
        };
        let (from, to) = (
            side("a/", &old, self.operation == Operation::Create),
            side("b/", &new, self.operation == Operation::Delete),
        );
        let mut headers = Vec::new();
        if self.moved_from.is_some() {
            headers.extend([
                format!("diff --git {from} {to}"),
                format!("rename from {old}"),
                format!("rename to {new}"),
            ]);
        }
        if self.moved_from.is_none() || !self.hunks.is_empty() {
            headers.extend([format!("--- {from}"), format!("+++ {to}")]);
        }
        let mut parts: Vec<_> = headers.into_iter().map(DiffPart::Header).collect();
        if self.lacks_old_text && self.hunks.is_empty() {
            parts.push(DiffPart::Range("(the text was not recorded)".to_owned()));
        }
        self.hunks.iter().for_each(|hunk| self.add_hunk(hunk, &mut parts));
        parts
    }

    /// The diff as text that is safe to print.
    pub fn unified(&self) -> String {
        let text = |part| match part {
            DiffPart::Header(line) | DiffPart::Range(line) => line + "\n",
            DiffPart::Lines(lines, _) => lines
                .iter()
                .map(|line| format!("{}{}{}", line.sign.symbol(), clean(&line.text), line.ending()))
                .collect(),
        };
        self.parts().into_iter().map(text).collect()
    }

    fn add_hunk<'a>(&self, hunk: &'a Hunk, parts: &mut Vec<DiffPart<'a>>) {
        let remark = match hunk.start {
            _ if self.lacks_old_text => " the earlier text was not recorded",
            None => " the line numbers were not recorded",
            Some(_) => "",
        };
        let sides = |lines: &[DiffLine]| {
            [Sign::Added, Sign::Removed].map(|other| lines.iter().filter(|it| it.sign != other).count())
        };
        let range = |before: usize, length: usize| format!("{},{length}", before + length.min(1));
        let ((mut old, mut new), mut done) = (hunk.start.unwrap_or(UNKNOWN_START), 0);
        for shown in near_changes(&hunk.lines) {
            let (skipped, lines) = (shown.start - done, &hunk.lines[shown.clone()]);
            let [old_length, new_length] = sides(lines);
            let header =
                format!("@@ -{} +{} @@{remark}", range(old + skipped, old_length), range(new + skipped, new_length));
            let start = hunk.start.map(|_| (old + skipped, new + skipped));
            parts.extend([DiffPart::Range(header), DiffPart::Lines(lines, start)]);
            (old, new, done) = (old + skipped + old_length, new + skipped + new_length, shown.end);
        }
    }
}

impl Sign {
    pub fn symbol(self) -> char {
        match self {
            Self::Context => ' ',
            Self::Added => '+',
            Self::Removed => '-',
        }
    }
}

impl DiffLine {
    /// What a unified diff adds after the line's text.
    pub fn ending(&self) -> &'static str {
        if self.text.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" }
    }
}

/// A path relative to `folder` if it is within it, and otherwise as it is.
pub(crate) fn relative_path<'a>(path: &'a str, folder: Option<&str>) -> &'a str {
    folder.and_then(|folder| path.strip_prefix(folder.trim_end_matches('/'))?.strip_prefix('/')).unwrap_or(path)
}

/// The runs of lines that are changed, or near a change.
fn near_changes(lines: &[DiffLine]) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (index, _) in lines.iter().enumerate().filter(|(_, line)| line.sign != Sign::Context) {
        let near = index.saturating_sub(CONTEXT_LINES)..lines.len().min(index + 1 + CONTEXT_LINES);
        match runs.last_mut().filter(|last| last.end >= near.start) {
            Some(last) => last.end = near.end,
            None => runs.push(near),
        }
    }
    runs
}
