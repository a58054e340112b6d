//! Applies the rules to a text. One pass finds which rules may match, and only those are compiled and run.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Captures, Regex, RegexBuilder, RegexSet, RegexSetBuilder};

use super::names::Name;
use super::{rules, shape};
use crate::model::text::{escapes_in, without_escapes};

/// Finds secrets near a match, given the text, the offset before which not to look, and the match.
type FindAround = fn(&str, usize, Range<usize>) -> Vec<Range<usize>>;

pub(super) struct Rule {
    /// The start of the pattern, which the first pass looks for. It must be short and nearly literal: an open end
    /// multiplies the states of that pass, which then runs twenty times slower. A rule without a lead always runs.
    lead: String,
    rest: String,
    regex: OnceLock<Regex>,
    action: Action,
}

enum Action {
    Value(fn(&Candidate) -> bool),
    Around(FindAround),
}

/// A value that a pattern matched, in its text.
pub(super) struct Candidate<'a> {
    text: &'a str,
    groups: Captures<'a>,
    value: Range<usize>,
}

static RULES: LazyLock<(Vec<Rule>, RegexSet)> = LazyLock::new(|| {
    let rules = rules::all();
    let set = RegexSetBuilder::new(rules.iter().map(|rule| if rule.lead.is_empty() { r"\A" } else { &rule.lead }))
        .unicode(false)
        .ignore_whitespace(true)
        .build();
    (rules, set.expect("the rules are fixed, and tested"))
});

pub(super) fn compile(pattern: &str) -> Regex {
    let compiled = RegexBuilder::new(pattern).unicode(false).ignore_whitespace(true).build();
    compiled.expect("the rules are fixed, and tested")
}

/// The byte ranges of the secrets, in order and without overlaps.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    // Colours, as from `grep` or `jq`, come between a name and its value. So the text is also read without them.
    // Each escape is kept with its place in that text, and the bytes removed up to its end.
    let mut removed = 0;
    let escapes = Vec::from_iter(escapes_in(text).map(|escape| {
        removed += escape.len();
        (escape.end - removed, removed)
    }));
    if escapes.is_empty() {
        return find_in_plain(text);
    }
    let original =
        |at: usize| at + escapes[..escapes.partition_point(|&(place, _)| place <= at)].last().map_or(0, |it| it.1);
    let hidden =
        find_in_plain(&without_escapes(text)).into_iter().map(|it| original(it.start)..original(it.end - 1) + 1);
    merge(hidden.chain(find_in_plain(text)).collect())
}

fn find_in_plain(text: &str) -> Vec<Range<usize>> {
    let mut found = find_by_rules(text);
    let gaps = std::iter::once(0).chain(found.iter().map(|secret| secret.end));
    let gaps = gaps.zip(found.iter().map(|secret| secret.start).chain([text.len()]));
    let by_shape: Vec<_> = gaps.flat_map(|(start, end)| shape::find(text, start..end)).collect();
    found.extend(by_shape);
    merge(found)
}

/// Like [`find`], but a random look alone does not make a secret.
pub(super) fn find_by_rules(text: &str) -> Vec<Range<usize>> {
    let ((rules, set), mut found) = (&*RULES, Vec::new());
    for index in set.matches(text.as_bytes()) {
        rules[index].apply(text, &mut found);
    }
    merge(found)
}

fn merge(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    ranges
}

impl Rule {
    /// A rule whose candidate is a secret if `is_secret` says so.
    pub fn value(lead: impl Into<String>, rest: impl Into<String>, is_secret: fn(&Candidate) -> bool) -> Self {
        Self { lead: lead.into(), rest: rest.into(), regex: OnceLock::new(), action: Action::Value(is_secret) }
    }

    /// A rule whose match only marks where to look.
    pub fn around(lead: &str, rest: &str, find: FindAround) -> Self {
        Self { lead: lead.to_owned(), rest: rest.to_owned(), regex: OnceLock::new(), action: Action::Around(find) }
    }

    fn apply(&self, text: &str, found: &mut Vec<Range<usize>>) {
        let regex = self.regex.get_or_init(|| compile(&format!("(?: {} ) (?: {} )", self.lead, self.rest)));
        let mut at = 0;
        while let Some(groups) = regex.captures_at(text.as_bytes(), at) {
            let whole = groups.get_match().range();
            match self.action {
                Action::Value(is_secret) => {
                    let value = groups.iter().flatten().last().map_or(whole, |value| value.range());
                    let candidate = Candidate { text, groups, value: value.clone() };
                    // A value that is not a secret may contain one.
                    at = value.start;
                    if is_secret(&candidate) {
                        at = value.end;
                        found.push(value);
                    }
                }
                Action::Around(find) => {
                    let secrets = find(text, at, whole.clone());
                    at = secrets.iter().map(|secret| secret.end).fold(whole.end, usize::max);
                    found.extend(secrets);
                }
            }
        }
    }
}

impl Candidate<'_> {
    pub fn value(&self) -> &str {
        &self.text[self.value.clone()]
    }

    /// The kind of name that the match has, for a pattern that includes [`super::names::NAME`].
    pub fn name(&self) -> Name {
        Name::in_match(&self.groups)
    }

    /// The text before the match.
    pub fn before(&self) -> &str {
        &self.text[..self.groups.get_match().start()]
    }

    /// The match up to the value.
    pub fn prefix(&self) -> &str {
        &self.text[self.groups.get_match().start()..self.value.start]
    }

    /// The text after the value.
    pub fn after(&self) -> &str {
        &self.text[self.value.end..]
    }

    pub fn is_quoted(&self) -> bool {
        self.prefix().ends_with(['"', '\'', '`'])
    }

    pub fn ends_line(&self) -> bool {
        self.after().is_empty() || self.after().starts_with(['\n', '\r'])
    }
}
