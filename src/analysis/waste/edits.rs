//! A call's edits as pairs of old and new text, which is how patterns compare them.

use super::words::{file_name, in_list, is_scratch};
use crate::model::{self, Change, Hunk, Operation, Sign};

const SOURCE_EXTENSIONS: &str = "py js jsx mjs cjs ts tsx rs go java kt scala swift c h cc cpp hpp cs rb php pl sh bash zsh lua ex exs dart zig vue svelte";
const TEST_PREFIXES: [&str; 11] = [
    "#[test]",
    "#[tokio::test",
    "def test",
    "async def test",
    "func Test",
    "it(",
    "test(",
    "it \"",
    "it '",
    "@Test",
    "[Fact]",
];

/// One replacement in one file. Unknown text is empty.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Edit {
    pub path: String,
    pub old: String,
    pub new: String,
    /// The new text replaces all that the file held.
    pub is_whole: bool,
}

impl Edit {
    pub fn of_file(path: &str) -> Self {
        Self { path: path.to_owned(), ..Self::default() }
    }

    pub fn is_code(&self) -> bool {
        !is_scratch(&self.path) && self.path.rsplit_once('.').is_some_and(|(_, it)| in_list(SOURCE_EXTENSIONS, it))
    }

    pub fn empties_file(&self) -> bool {
        self.is_whole && self.new.is_empty()
    }

    pub fn adds_test(&self) -> bool {
        let starts_test = |line: &&str| TEST_PREFIXES.iter().any(|it| line.starts_with(it));
        let tests = |text: &str| text.lines().map(str::trim_start).filter(starts_test).count();
        self.is_code() && tests(&self.new) > tests(&self.old)
    }

    pub fn is_in_tests(&self) -> bool {
        let folder = self.path.rsplit('/').nth(1).unwrap_or_default();
        let mut words = file_name(&self.path).split(['_', '-', '.']).chain([folder]);
        words.any(|word| in_list("test tests spec conftest", word.trim_matches('_')) || word.ends_with("Test"))
    }
}

/// One replacement for each part of an edit. A hunk's context is left out.
pub(super) fn parts(edit: model::Edit) -> Vec<Edit> {
    let part = |old, new| Edit { old, new, ..Edit::of_file(&edit.path) };
    let lines = |hunk: &Hunk, sign| hunk.lines.iter().filter(|it| it.sign == sign).map(|it| it.text.as_str()).collect();
    let mut parts = match edit.change {
        _ if edit.operation == Operation::Delete => vec![Edit { is_whole: true, ..Edit::of_file(&edit.path) }],
        Change::Hunks(hunks) => hunks.iter().map(|it| part(lines(it, Sign::Removed), lines(it, Sign::Added))).collect(),
        Change::Replacements(parts) => parts.into_iter().map(|it| part(it.old, it.new)).collect(),
        Change::Content(text) => vec![Edit { is_whole: true, ..part(String::new(), text) }],
        Change::Rewrite { before, after } => vec![part(before, after)],
        Change::Cell(text) => vec![part(String::new(), text)],
        Change::Unknown => Vec::new(),
    };
    if parts.is_empty() {
        parts.push(Edit::of_file(&edit.path));
    }
    parts
}
