//! Reads the three kinds of patch: an `apply_patch` envelope, a unified diff, and SEARCH and REPLACE blocks.

use std::iter::Peekable;
use std::mem::take;

use crate::model::{Change, Edit, Hunk, Operation, Replacement};

const NO_FILE: &str = "/dev/null";

/// The edits in an `apply_patch` envelope, whose hunks have no line numbers.
pub(super) fn envelope(patch: &str) -> Vec<Edit> {
    let mut edits: Vec<Edit> = Vec::new();
    for line in patch.trim_end_matches('\n').lines() {
        if let Some(header) = line.strip_prefix("*** ") {
            let (action, path) = header.split_once(": ").map_or((header, ""), |(action, path)| (action, path.trim()));
            let edit = match action {
                "Add File" => Some(Edit::write(path, "")),
                "Update File" => Some(Edit::patch(path, Operation::Change, Vec::new())),
                "Delete File" => Some(Edit::unknown(path, Operation::Delete)),
                "Move to" => edits.pop().map(|edit| edit.moved_to(path)),
                _ => None,
            };
            edits.extend(edit);
            continue;
        }
        match edits.last_mut().map(|edit| &mut edit.change) {
            Some(Change::Content(text)) => text.extend(line.strip_prefix('+').into_iter().flat_map(|it| [it, "\n"])),
            Some(Change::Hunks(hunks)) => {
                if hunks.last().is_none_or(|last| line.starts_with("@@") && !last.lines.is_empty()) {
                    hunks.push(Hunk::default());
                }
                hunks.last_mut().map(|hunk| hunk.push_signed(line));
            }
            _ => {}
        }
    }
    edits
}

/// A patch of one known file, as blocks or as a unified diff.
pub(super) fn of_file(path: &str, patch: &str) -> Option<Edit> {
    let blocks = blocks(patch);
    if !blocks.is_empty() {
        return Some(Edit::new(path, Operation::Change, Change::Replacements(blocks)));
    }
    let hunks = unified_hunks(patch);
    let is_new = patch.lines().take(5).any(|line| line.starts_with("--- /dev/null"));
    let operation = if is_new { Operation::Create } else { Operation::Change };
    (!hunks.is_empty()).then(|| Edit::patch(path, operation, hunks))
}

/// The edits in a unified diff of any number of files. `strip` names are dropped from the start of each path.
pub(crate) fn unified(diff: &str, strip: usize) -> Vec<Edit> {
    let path = |header: &str| {
        let path = header.split('\t').next().filter(|path| *path != NO_FILE)?;
        path.splitn(strip.saturating_add(1), '/').last().map(str::to_owned)
    };
    let (mut edits, mut lines) = (Vec::new(), diff.lines().peekable());
    let mut is_renamed = false;
    while let Some(line) = lines.next() {
        is_renamed = line.starts_with("rename to ") || is_renamed && !line.starts_with("diff ");
        let Some(old) = line.strip_prefix("--- ") else { continue };
        let Some(new) = lines.next_if(|line| line.starts_with("+++ ")) else { continue };
        let hunks = std::iter::from_fn(|| next_hunk(&mut lines)).collect();
        edits.push(match (path(old), path(&new[4..])) {
            (None, None) => continue,
            (None, Some(new)) => Edit::patch(&new, Operation::Create, hunks),
            (Some(old), None) => Edit::patch(&old, Operation::Delete, hunks),
            (Some(old), Some(new)) if old != new && is_renamed => {
                Edit::patch(&old, Operation::Change, hunks).moved_to(&new)
            }
            (_, Some(new)) => Edit::patch(&new, Operation::Change, hunks),
        });
    }
    edits
}

/// The hunks in a unified diff of one file.
pub(crate) fn unified_hunks(diff: &str) -> Vec<Hunk> {
    let mut lines = diff.lines().skip_while(|line| !line.starts_with("@@ -")).peekable();
    std::iter::from_fn(|| next_hunk(&mut lines)).collect()
}

fn next_hunk<'a>(lines: &mut Peekable<impl Iterator<Item = &'a str>>) -> Option<Hunk> {
    let (old, new) = lines.peek()?.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    let ((old_start, mut old_left), (new_start, mut new_left)) = (range(old)?, range(new)?);
    lines.next();
    let mut hunk = Hunk { start: Some((old_start, new_start)), lines: Vec::new() };
    // Only the counts tell a removed line that begins with "-- " from the next file's header.
    while let Some(line) =
        lines.next_if(|line| (old_left > 0 || new_left > 0 || line.starts_with('\\')) && hunk.push_signed(line))
    {
        old_left = old_left.saturating_sub(usize::from(!line.starts_with(['+', '\\'])));
        new_left = new_left.saturating_sub(usize::from(!line.starts_with(['-', '\\'])));
    }
    Some(hunk)
}

/// Reads `12,3` as the number of lines before the range, and its length.
fn range(text: &str) -> Option<(usize, usize)> {
    let (first, length) = text.split_once(',').unwrap_or((text, "1"));
    let (first, length): (u32, u32) = (first.parse().ok()?, length.parse().ok()?);
    Some((first.saturating_sub(length.min(1)) as usize, length as usize))
}

fn blocks(text: &str) -> Vec<Replacement> {
    let (mut blocks, mut old, mut lines) = (Vec::new(), None, String::new());
    for line in text.lines() {
        match (line.trim_end(), &old) {
            ("<<<<<<< SEARCH" | "------- SEARCH", _) => (old, lines) = (None, String::new()),
            ("-------", None) if lines.starts_with(":start_line:") => lines.clear(),
            ("=======", None) => old = Some(take(&mut lines)),
            (">>>>>>> REPLACE" | "+++++++ REPLACE", _) => {
                blocks.extend(old.take().map(|old| Replacement { old, new: take(&mut lines), is_everywhere: false }));
            }
            _ => lines.extend([line, "\n"]),
        }
    }
    blocks
}
