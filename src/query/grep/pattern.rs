//! A regular expression that matches within lines, as grep's do.

use std::collections::VecDeque;

use anyhow::{anyhow, ensure};
use regex::{Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind};

use super::prefilter::Prefilter;
use crate::query::Excerpt;

/// The options that change how a pattern is interpreted.
#[derive(Clone, Copy, Default)]
pub(crate) struct Syntax {
    pub ignore_case: bool,
    pub fixed: bool,
    pub whole_words: bool,
}

#[derive(Clone)]
pub(crate) struct Pattern {
    regex: Regex,
    /// With `\A` or `\z`, a line can match although the text as a whole does not.
    is_anchored: bool,
    prefilter: Option<Prefilter>,
    /// How many lines to keep before and after each match.
    pub before: usize,
    pub after: usize,
}

pub(crate) struct Line {
    /// The line's number within its text, from 1.
    pub number: u64,
    pub is_match: bool,
    pub excerpt: Excerpt,
}

impl Pattern {
    /// A line matches if any of the patterns does.
    pub fn new(patterns: &[String], syntax: Syntax) -> anyhow::Result<Self> {
        let parse = |pattern: &String| {
            let mut parser = ParserBuilder::new();
            parser.case_insensitive(syntax.ignore_case).multi_line(true).crlf(true);
            let escaped = syntax.fixed.then(|| regex::escape(pattern));
            parser.build().parse(escaped.as_ref().unwrap_or(pattern)).map_err(|error| explain(&error))
        };
        let parsed = Hir::alternation(patterns.iter().map(parse).collect::<Result<_, _>>()?);
        ensure!(!has_newline(&parsed), "a match lies within one line, so a pattern cannot hold a newline");
        let expression = if syntax.whole_words {
            format!(r"\b{{start-half}}(?:{parsed})\b{{end-half}}")
        } else {
            parsed.to_string()
        };
        Ok(Self {
            regex: RegexBuilder::new(&expression).nest_limit(1000).build()?,
            is_anchored: parsed.properties().look_set().contains_anchor_haystack(),
            prefilter: Prefilter::new(&parsed),
            before: 0,
            after: 0,
        })
    }

    pub fn with_context(self, before: usize, after: usize) -> Self {
        Self { before, after, ..self }
    }

    /// False only if no text in these bytes matches, however often it has been encoded as JSON.
    pub(super) fn may_be_in(&self, encoded: &[u8]) -> bool {
        self.prefilter.as_ref().is_none_or(|prefilter| prefilter.passes(encoded))
    }

    /// False only if no line of this text matches.
    pub(super) fn may_match(&self, text: &str) -> bool {
        self.may_be_in(text.as_bytes()) && (self.is_anchored || self.regex.is_match(text))
    }

    /// The matching lines with their context. The text's first line has the number `first`.
    pub(super) fn lines(&self, text: &str, first: u64) -> Vec<Line> {
        let line = |(number, text): (u64, &str), is_match| {
            let marks = self.regex.find_iter(text).map(|found| found.range());
            let marks = if is_match { marks.collect() } else { Vec::new() };
            Line { number, is_match, excerpt: Excerpt { text: text.to_owned(), marks } }
        };
        let (mut lines, mut recent, mut context_left) = (Vec::new(), VecDeque::new(), 0);
        for numbered in (first..).zip(text.lines()) {
            if self.regex.is_match(numbered.1) {
                lines.extend(recent.drain(..).map(|earlier| line(earlier, false)));
                lines.push(line(numbered, true));
                context_left = self.after;
            } else if context_left > 0 {
                lines.push(line(numbered, false));
                context_left -= 1;
            } else {
                recent.push_back(numbered);
                recent.drain(..recent.len().saturating_sub(self.before));
            }
        }
        lines
    }
}

fn has_newline(parsed: &Hir) -> bool {
    match parsed.kind() {
        HirKind::Literal(literal) => literal.0.contains(&b'\n'),
        HirKind::Concat(parts) => parts.iter().any(has_newline),
        HirKind::Alternation(branches) => branches.iter().all(has_newline),
        HirKind::Capture(group) => has_newline(&group.sub),
        HirKind::Repetition(repeated) => repeated.min > 0 && has_newline(&repeated.sub),
        _ => false,
    }
}

fn explain(error: &regex_syntax::Error) -> anyhow::Error {
    let (cause, span) = match error {
        regex_syntax::Error::Parse(error) => (error.kind().to_string(), error.span()),
        regex_syntax::Error::Translate(error) => (error.kind().to_string(), error.span()),
        other => return anyhow!("{other}"),
    };
    anyhow!("not a regular expression: {cause}, at character {}", span.start.column)
}
