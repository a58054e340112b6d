//! Parses a failed call's result: which error it is, how many tests failed, and what was not found.

use super::output;
use super::words::{file_name, in_list};
use crate::analysis::error_lines::{is_diagnostic, is_error};
use crate::model::Digest;

/// Bytes of each line that are examined.
const MAX_LINE_BYTES: usize = 240;
/// How many final lines are searched for a summary.
const SUMMARY_LINES: usize = 40;

const TRANSIENT: [&str; 17] = [
    "timed out",
    "timedout",
    "timeout",
    "rate limit",
    "rate_limit",
    "ratelimit",
    "too many requests",
    "connection re",
    "econn",
    "eai_again",
    "could not resolve host",
    "failed to connect",
    "temporar",
    "unavailable",
    "overloaded",
    "bad gateway",
    "try again",
];
/// Prefixes of lines that name a failing test, or the file of a compiler error.
const LOCATION_PREFIXES: [&str; 5] = ["FAILED ", "● ", "✕ ", "× ", "--> "];
/// Prefixes of lines in which a test runner or compiler reports failure.
const FAILURE_PREFIXES: [&str; 7] = ["FAIL", "--- FAIL", "not ok ", "npm error", "npm ERR!", "make: ***", "BUILD FAIL"];
/// Prefixes of error messages. Passing tests print these too.
const ERROR_PREFIXES: [&str; 3] = ["error:", "error[", "ERROR "];

#[derive(Clone, Debug)]
pub(super) struct Failure {
    /// Equal for two runs that hit the same error.
    pub signature: Digest,
    /// The first error line, or else the first line. `None` if nothing was printed.
    pub line: Option<String>,
    /// How many tests failed, or errors were reported.
    pub count: u64,
    /// Whether a plain retry may succeed.
    pub is_transient: bool,
    /// The command or module that was not found.
    pub missing: Option<String>,
}

impl Failure {
    pub fn of(result: &str, exit_code: Option<i64>) -> Self {
        let lines: Vec<&str> = lines(result).collect();
        let errors = lines.iter().copied().filter(|line| is_error(line));
        let line = errors.clone().next().or(lines.first().copied());
        let last_lines = &lines[lines.len().saturating_sub(SUMMARY_LINES)..];
        let stated = last_lines.iter().copied().rev().find_map(stated_count);
        // The first error line is often the same for every test of a file.
        let mut rest = lines.iter().copied().skip_while(|it| Some(*it) != line);
        // Go names the test first, and gives its error on the next line.
        let location =
            if line.is_some_and(|it| it.starts_with("--- FAIL")) { rest.nth(1) } else { rest.find_map(location) };
        let signature = line.map_or_else(|| Digest::default().and_number(exit_code), normalized_digest);
        Self {
            signature: location.map_or(signature, |it| signature.and_digest(normalized_digest(it))),
            line: line.map(str::to_owned),
            // A traceback gives its cause last.
            is_transient: exit_code == Some(124)
                || line.into_iter().chain(errors.clone().next_back()).any(is_transient),
            count: stated.unwrap_or_else(|| errors.count() as u64),
            missing: find_missing(line.into_iter().chain(last_lines.iter().copied())),
        }
    }

    pub fn describe(&self) -> &str {
        let line = self.line.as_deref().unwrap_or("no output");
        line.trim_start_matches("<tool_use_error>").trim_end_matches("</tool_use_error>")
    }
}

fn is_transient(line: &str) -> bool {
    let line = line.to_lowercase();
    TRANSIENT.iter().any(|words| line.contains(words))
        || line.split(|c: char| !c.is_alphanumeric()).any(|it| in_list("429 502 503 504", it))
}

/// The failing test or file that a line names, without the message after it.
fn location(line: &str) -> Option<&str> {
    LOCATION_PREFIXES.iter().find_map(|prefix| line.strip_prefix(prefix)?.split(" - ").next())
}

fn lines(result: &str) -> impl Iterator<Item = &str> + Clone {
    output::line_starts(result, MAX_LINE_BYTES)
}

/// Whether the output of a test or build reports failure. Used when the exit code is hidden.
pub(super) fn reports_failure(result: &str) -> bool {
    let may_have_failed = !reports_success(result);
    let is_error_message = |line: &str| {
        line.contains(": error") || is_diagnostic(line) || ERROR_PREFIXES.iter().any(|it| line.starts_with(it))
    };
    lines(result).any(|line| {
        stated_count(line).is_some_and(|count| count > 0)
            || FAILURE_PREFIXES.iter().any(|prefix| line.starts_with(prefix))
            || may_have_failed && is_error_message(line)
            || line.ends_with("FAILED")
    })
}

pub(super) fn reports_success(result: &str) -> bool {
    lines(result).any(|line| {
        ["ok ", "ok\t", "OK", "PASS"].iter().any(|prefix| line.starts_with(prefix))
            || [" passed", " passing", " 0 failures", " pass "].iter().any(|words| line.contains(words))
    })
}

/// The number in a summary such as "3 failed" or "Found 2 errors".
fn stated_count(line: &str) -> Option<u64> {
    let words = line.split([' ', ',', ';', '.']).filter(|word| !word.is_empty() && *word != "previous");
    let counts = words.clone().zip(words.skip(1)).filter_map(|(number, noun)| {
        in_list("failed failing failure failures error errors", noun).then(|| number.parse().ok())?
    });
    counts.reduce(u64::saturating_add)
}

/// Hashes a line without the parts that change between runs: numbers, addresses and temporary paths. Codes such
/// as `E0308` and `status 404` are kept, because they identify the error.
fn normalized_digest(line: &str) -> Digest {
    let (mut digest, mut before) = (Digest::default(), "");
    for word in line.split_whitespace() {
        let is_temporary = word.contains("/tmp/") || word.contains("/var/folders/");
        let word = if is_temporary { file_name(word) } else { word };
        for part in word.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty()) {
            let is_code = part.starts_with(char::is_uppercase) || in_list("code status HTTP", before);
            let varies =
                part.contains(|c: char| c.is_ascii_digit()) && !is_code || is_temporary && part.starts_with("tmp");
            digest = digest.and(if varies { "#" } else { part });
            before = part;
        }
    }
    digest
}

/// Whether the output is only a short "not found" error. A pipe may hide such a command's exit code.
pub(super) fn only_reports_missing(result: &str) -> bool {
    lines(result).nth(8).is_none() && find_missing(lines(result)).is_some()
}

fn find_missing<'a>(mut lines: impl Iterator<Item = &'a str>) -> Option<String> {
    const BEFORE_NAME: [&str; 4] =
        ["command not found: ", "No module named ", "Cannot find module ", "Cannot find package "];
    const AFTER_NAME: [&str; 2] = [": command not found", " is not recognized as "];
    let name = lines.find_map(|line| {
        let after = BEFORE_NAME.iter().find_map(|words| line.split_once(words)?.1.split(' ').next());
        let before = AFTER_NAME.iter().find_map(|words| Some(line.split_once(words)?.0));
        let before = before.or(line.strip_suffix(": not found").filter(|it| it.contains("sh: ")));
        after.or_else(|| before?.rsplit(' ').next())
    })?;
    let name = name.trim_end_matches(['.', ';']).trim_matches(['\'', '"']);
    // A path names a project file, not something to install.
    (!name.is_empty() && !name.starts_with(['.', '/'])).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_ignore_run_details_and_distinguish_errors() {
        let signature = |text| Failure::of(text, Some(1)).signature;
        assert_eq!(
            signature("Chunk ID: 1f\nOutput:\nstarted\nError: /tmp/a1/x.db locked at 0x7f3a after 31ms"),
            signature("Chunk ID: c0\nOutput:\nError: /tmp/zz/x.db locked at 0x55ee after 7ms"),
        );
        assert_ne!(signature("error[E0308]: no"), signature("error[E0425]: no"));
        assert_ne!(signature("failed with status 403"), signature("failed with status 404"));
        assert_ne!(
            signature("Traceback (most recent call last):\nKeyError: 'a'"),
            signature("Traceback (most recent call last):\nKeyError: 'b'"),
        );
    }

    #[test]
    fn failures_are_read_from_summary_lines() {
        assert!(reports_failure("== 2 failed, 9 passed in 0.3s =="));
        assert!(!reports_failure("test error_path ... ok\ntest result: ok. 9 passed; 0 failed;"));
        assert!(reports_failure("a.ts(3,1): error TS2304: Cannot find name 'cart'."));
        assert!(!reports_failure("ERROR the cart is empty\n9 passed in 0.3s"));
        assert_eq!(Failure::of("FAILED a\n2 failed, 1 error in 1s", None).count, 3);
    }

    #[test]
    fn missing_names_are_parsed_from_each_shells_message() {
        for text in [
            "bash: line 1: jq: command not found",
            "zsh: command not found: jq",
            "/bin/sh: 1: jq: not found",
            "E: No module named 'jq'",
        ] {
            assert_eq!(Failure::of(text, None).missing.as_deref(), Some("jq"), "{text}");
        }
        assert_eq!(Failure::of("Error: Cannot find module './cart'", None).missing, None);
    }
}
