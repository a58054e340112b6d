//! Highlights code, within a budget for each page.

use std::cell::Cell;
use std::ops::Range;

use maud::{Markup, Render, html};
use synoptic::TokOpt;

const MAX_BLOCK_BYTES: usize = 32 << 10;

/// The time that a line takes grows with the square of its length.
const MAX_LINE_BYTES: usize = 600;

/// The bytes of a line that have a class.
pub(super) type Token = (Range<usize>, &'static str);

pub(in crate::ui::web) struct Highlighter {
    bytes_left: Cell<usize>,
}

impl Highlighter {
    /// Code past the budget stays plain.
    pub fn new(budget: usize) -> Self {
        Self { bytes_left: budget.into() }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.bytes_left.get() == 0
    }

    /// `language` is a name, an extension or a file's path.
    pub fn block(&self, code: &str, language: &str) -> Markup {
        let lines = Vec::from_iter(code.lines());
        let Some(tokens) = self.tokens(&lines, language) else { return code.render() };
        html! { @for (line, tokens) in lines.iter().zip(tokens) { (part_of_line(line, 0..line.len(), &tokens)) "\n" } }
    }

    /// The tokens of each line, unless the code is to stay plain.
    pub(super) fn tokens(&self, lines: &[&str], language: &str) -> Option<Vec<Vec<Token>>> {
        let size: usize = lines.iter().map(|line| line.len() + 1).sum();
        let left = self.bytes_left.get().checked_sub(size).filter(|_| size <= MAX_BLOCK_BYTES)?;
        // With a tab width of 1, the tokens have as many bytes as the line.
        let mut syntax = synoptic::from_extension(&extension(language)?, 1)?;
        self.bytes_left.set(left);
        let tokens = lines.iter().enumerate().map(|(index, &line)| {
            let (line, mut end) = (if line.len() > MAX_LINE_BYTES { "" } else { line }, 0);
            syntax.append(line);
            let tokens = syntax.line(index, line).into_iter().filter_map(|token| {
                let start = end;
                end += token.text().len();
                let TokOpt::Some(_, kind) = token else { return None };
                Some((start..end, class(&kind)?))
            });
            tokens.collect()
        });
        Some(tokens.collect())
    }
}

pub(super) fn part_of_line(line: &str, part: Range<usize>, tokens: &[Token]) -> Markup {
    let (mut pieces, mut done) = (Vec::new(), part.start);
    for (range, class) in tokens {
        let range = range.start.max(done)..range.end.min(part.end);
        if let Some((before, token)) =
            line.get(done..range.start).zip(line.get(range.clone())).filter(|_| !range.is_empty())
        {
            pieces.push((before, class, token));
            done = range.end;
        }
    }
    html! { @for (before, class, token) in pieces { (before) span class=(class) { (token) } } (line[done..part.end]) }
}

fn extension(language: &str) -> Option<String> {
    let name = language.split([' ', ',']).next()?.rsplit(['.', '/']).next()?.to_lowercase();
    let extension = match name.as_str() {
        "" | "text" | "txt" | "plain" | "output" | "log" | "md" | "markdown" | "csv" => return None,
        "rust" => "rs",
        "python" => "py",
        "golang" => "go",
        "javascript" | "jsx" | "mjs" | "cjs" => "js",
        "typescript" | "mts" => "ts",
        "shell" | "zsh" | "console" => "sh",
        "jsonl" | "jsonc" => "json",
        "kotlin" | "kts" => "kt",
        "csharp" => "cs",
        "haskell" => "hs",
        "patch" => "diff",
        other => other,
    };
    Some(extension.to_owned())
}

fn class(kind: &str) -> Option<&'static str> {
    match kind {
        "keyword" | "tag" | "header" | "table" => Some("keyword"),
        "string" | "character" => Some("string"),
        "digit" | "boolean" => Some("literal"),
        "function" | "macro" | "key" => Some("name"),
        "comment" => Some("muted"),
        "insertion" => Some("good"),
        "deletion" => Some("bad"),
        _ => None,
    }
}
