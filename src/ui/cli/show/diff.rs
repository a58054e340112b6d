//! `wakelog show --diff`: a summary by file, then the diffs.

use std::io::{self, Write};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::model::{FileDiff, LineCounts, Operation, counted};
use crate::ui::cli::terminal::{BAD, DIM, GOOD, MAX_WIDTH, Out, clean_line, write_diff};

/// The room for a file's counts and its note. A path that leaves less does not widen the column for the others.
const COUNTS_WIDTH: usize = 24;

#[derive(Serialize)]
pub(super) struct JsonDiff<'a> {
    path: &'a str,
    moved_from: Option<&'a str>,
    operation: Operation,
    added: Option<u64>,
    removed: Option<u64>,
    diff: String,
}

impl<'a> From<&'a FileDiff> for JsonDiff<'a> {
    fn from(diff: &'a FileDiff) -> Self {
        let (LineCounts { added, removed }, moved_from) = (diff.line_counts(), diff.moved_from.as_deref());
        Self { path: &diff.path, moved_from, operation: diff.operation, added, removed, diff: diff.unified() }
    }
}

pub(super) fn write(diffs: &[FileDiff], out: &mut Out) -> io::Result<()> {
    if diffs.is_empty() {
        return writeln!(out, "No edit is recorded here. Commands such as `sed` may still have changed files.");
    }
    let files: Vec<_> = diffs.chunk_by(|one, next| one.path == next.path).collect();
    let room = out.width().unwrap_or(MAX_WIDTH).min(MAX_WIDTH).saturating_sub(COUNTS_WIDTH);
    let width = files.iter().map(|file| clean_line(&file[0].path).width()).filter(|&it| it <= room).max().unwrap_or(0);
    for file in &files {
        let (path, first, last) = (clean_line(&file[0].path), &file[0], &file[file.len() - 1]);
        let note = match (&first.moved_from, first.operation, last.operation) {
            (.., Operation::Delete) => "  deleted".to_owned(),
            (Some(from), ..) => format!("  moved from {}", clean_line(from)),
            (_, Operation::Create, _) => "  new".to_owned(),
            _ => String::new(),
        };
        let padding = " ".repeat(width.saturating_sub(path.width()));
        writeln!(out, " {path}{padding}  {}{}", counts(file, out), out.paint(DIM, note))?;
    }
    writeln!(out, " {} changed, {}", counted(files.len(), "file"), counts(diffs, out))?;
    diffs.iter().try_for_each(|diff| writeln!(out).and_then(|()| write_diff(diff, "", out)))
}

/// Such as "+12 -3". A question mark follows a count that leaves out lines which were not recorded.
fn counts(diffs: &[FileDiff], out: &Out) -> String {
    let counts: Vec<_> = diffs.iter().map(FileDiff::line_counts).collect();
    let sum = |sign: char, count: fn(&LineCounts) -> Option<u64>| match (
        counts.iter().filter_map(count).sum::<u64>(),
        counts.iter().all(|it| count(it).is_some()),
    ) {
        (sum, true) => format!("{sign}{sum}"),
        (0, false) => format!("{sign}?"),
        (sum, false) => format!("{sign}{sum}?"),
    };
    format!("{} {}", out.paint(GOOD, sum('+', |it| it.added)), out.paint(BAD, sum('-', |it| it.removed)))
}
