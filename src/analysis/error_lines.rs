//! Picks the lines of a failed call's result that say what went wrong.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::output;

/// Bytes of each line that are examined.
const MAX_LINE_BYTES: usize = 400;

const ERROR_WORDS: [&str; 12] =
    ["error", "fail", "fatal", "panic", "exception", "denied", "not found", "no such", "cannot", "not ok", "✕", "●"];

/// A diagnostic such as `cart.go:12:3: undefined: total`, or the line under one that gives its place.
static DIAGNOSTIC: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?-u)^(\[[!-~]+\] )?(--> |E  |[!-~]+\.[a-z]+(:\d+(:\d+)?|\(\d+,\d+\))(:| -) )").ok());

/// Lines that sum up a run, and say nothing of the cause.
static SUMMARY: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?-u)^(FAIL($|\s)|FAILED$|make(\[\d+\])?: \*\*\*|error: (could not compile|test failed))").ok()
});

/// Up to `count` lines, in their order. A result with no line that looks like an error gives its last lines.
pub(crate) fn error_lines(result: &str, count: usize) -> Vec<&str> {
    // Claude Code follows its own error with a copy of the input.
    if let Some(error) = result.strip_prefix("<tool_use_error>") {
        return error.trim_end_matches("</tool_use_error>").lines().take(count.min(1)).collect();
    }
    let matches = |pattern: &Option<Regex>, line| pattern.as_ref().is_some_and(|pattern| pattern.is_match(line));
    let lines: Vec<&str> = output::line_starts(result, MAX_LINE_BYTES).collect();
    let mut seen = HashSet::new();
    // In a name such as `tests/test_errors.py::test_failover`, an error word says nothing of the outcome.
    let without_names = |line: &str| {
        let words = line
            .split(' ')
            .filter(|word| !word.contains(['/', '_']) && !word.contains("::") && !word.starts_with("Test"));
        words.collect::<Vec<_>>().join(" ")
    };
    let mut errors: Vec<&str> = lines
        .iter()
        .copied()
        .filter(|line| (matches(&DIAGNOSTIC, line) || is_error(&without_names(line))) && seen.insert(*line))
        .collect();
    if errors.iter().all(|line| matches(&SUMMARY, line)) {
        return lines[lines.len().saturating_sub(count)..].to_vec();
    }
    errors.retain(|line| !matches(&SUMMARY, line));
    // A compiler gives the cause first, and a traceback gives it last.
    if errors.len() > count {
        errors.drain(count.saturating_sub(1).max(1).min(count)..errors.len() - usize::from(count > 1));
    }
    errors
}

pub(super) fn is_error(line: &str) -> bool {
    let line = line.to_lowercase();
    let is_heading = line.starts_with("===") || matches!(line.as_str(), "failures:" | "script error:");
    let is_progress =
        ["warn", "compiling ", "checking ", "ok", "pass", "✓", "> ", "raise "].iter().any(|it| line.starts_with(it))
            || line.ends_with(" ok")
            || line.contains(" passed ");
    !is_heading && !is_progress && (ERROR_WORDS.iter().any(|word| line.contains(word)) || is_diagnostic(&line))
}

/// Whether a line has the form `file.go:12:3: message`, in which some compilers and linters give an error.
pub(super) fn is_diagnostic(line: &str) -> bool {
    let Some((place, message)) = line.split_once(": ") else { return false };
    let mut parts = place.rsplit(':');
    parts.by_ref().take(2).all(|number| number.parse::<u32>().is_ok())
        && parts.next().is_some_and(|file| file.contains('.'))
        && !["warn", "note", "info"].iter().any(|it| message.starts_with(it))
}
