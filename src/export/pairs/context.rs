//! Chooses what an example must hold besides its prompt and answer, and measures what it still lacks.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Format;
use super::exchange::{Exchange, PLACEHOLDER_REPLY};
use crate::analysis::waste::phrases;
use crate::model::{CallKind, Operation};
use crate::store::ToolCall;

/// The limits on earlier turns, and on the work in an `alpaca` input. Together they are about 16,000 tokens.
pub(super) const MAX_EARLIER_TURNS: usize = 6;
const MAX_EARLIER_BYTES: usize = 16_000;
const MAX_WORK_BYTES: usize = 48_000;

/// A prompt this long brings its own subject, even if it has words such as "this".
const SELF_EXPLAINING_BYTES: usize = 1500;
/// A prompt of fewer words takes its subject from the turn before, even if no word of it says so.
const SELF_EXPLAINING_WORDS: usize = 12;
const MIN_NAME_BYTES: usize = 5;

phrases! {
    REFERS_BACK = r"(?xi-u) ^[[:punct:]\s]*(\d+|y|yes|yeah|yep|no|nope|ok|okay|and|but|so|now|then|ah|oh|hm+|well|wait|actually|go|continue|proceed)\b
        | \b(this|that|these|those|it|they|them|there|he|she|we|also|again|too|still|same|another|other|instead|above|earlier
            |previous|before|now|option|your|you\s+(said|did|just|meant?|mentioned|suggested|wrote)
            |the\s+(plan|changes?|fix|issue|error|rest|first|second|last))\b";
}

pub(super) struct Context {
    /// Prompts and their answers, in order.
    pub earlier: Vec<(String, String)>,
    /// How many of the first calls the example leaves out.
    pub omitted_calls: usize,
    /// The prompt refers to earlier turns, and not even the last of those fits.
    pub lacks_earlier_turn: bool,
    /// Names from code that the answer uses, and those among them that the model saw outside the example.
    pub names: usize,
    pub missing_names: usize,
    /// The calls change a file whose text the example does not show.
    pub edits_unseen_file: bool,
}

impl Context {
    /// `candidates` are the turns before the exchange, the latest first. Its results must be whole.
    pub fn of(exchange: &Exchange, mut candidates: Vec<(String, String)>, format: Format) -> Self {
        candidates.retain(|(_, answer)| answer != PLACEHOLDER_REPLY);
        let omitted_calls = if format == Format::Alpaca { calls_beyond_limit(exchange) } else { 0 };
        let mut missing = code_names(&exchange.answer);
        let (names, has_past) = (missing.len(), !candidates.is_empty());
        remove_found(&mut missing, &exchange.prompt);
        for call in exchange.calls().skip(omitted_calls) {
            remove_found(&mut missing, &call.input().replace("\\n", " ").replace("\\t", " "));
            remove_found(&mut missing, call.result.as_deref().unwrap_or_default());
        }

        let (mut needed, mut bytes) = (0, 0);
        let is_short = exchange.prompt.split_whitespace().nth(SELF_EXPLAINING_WORDS - 1).is_none();
        let mut needs_more = is_short || refers_back(&exchange.prompt) || exchange.follows_unfinished_work;
        let is_follow_up = needs_more;
        for (number, (prompt, answer)) in candidates.iter().enumerate() {
            bytes += prompt.len() + answer.len();
            if bytes > MAX_EARLIER_BYTES {
                break;
            }
            if remove_found(&mut missing, prompt) | remove_found(&mut missing, answer) | needs_more {
                (needed, needs_more) = (number + 1, refers_back(prompt));
            }
        }
        candidates.truncate(needed);
        candidates.reverse();
        Self {
            earlier: candidates,
            omitted_calls,
            lacks_earlier_turn: has_past && is_follow_up && needed == 0,
            names,
            // With nothing left out, a name that appears nowhere is the model's own idea.
            missing_names: if has_past || omitted_calls > 0 { missing.len() } else { 0 },
            edits_unseen_file: has_past && format != Format::Alpaca && edits_unseen_file(exchange),
        }
    }
}

fn refers_back(prompt: &str) -> bool {
    prompt.len() < SELF_EXPLAINING_BYTES && REFERS_BACK.is_match(prompt)
}

/// The latest calls are kept, since an answer mostly reports on those.
fn calls_beyond_limit(exchange: &Exchange) -> usize {
    let mut bytes = 0;
    let fits = |call: &&ToolCall| {
        bytes += call.input().len() + call.result.as_ref().map_or(0, String::len);
        bytes <= MAX_WORK_BYTES
    };
    exchange.calls().rev().skip_while(fits).count()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| word.len() >= MIN_NAME_BYTES)
}

/// The words in `camelCase` or `snake_case`.
fn code_names(text: &str) -> HashSet<&str> {
    let has_hump =
        |word: &str| word.as_bytes().windows(2).any(|it| it[0].is_ascii_lowercase() && it[1].is_ascii_uppercase());
    words(text).filter(|word| has_hump(word) || word.trim_matches('_').contains('_')).collect()
}

/// Removes the names that `text` has, and returns whether there were any.
fn remove_found(names: &mut HashSet<&str>, text: &str) -> bool {
    !names.is_empty() && words(text).fold(false, |found, word| names.remove(word) | found)
}

fn edits_unseen_file(exchange: &Exchange) -> bool {
    let mut seen: Vec<&str> = Vec::new();
    exchange.calls().any(|call| {
        let target = call.target.as_deref().unwrap_or_default();
        let name = target.rsplit('/').next().unwrap_or(target);
        let is_unseen = call.kind == CallKind::Edit && !creates(call) && !seen.iter().rev().any(|it| it.contains(name));
        seen.push(target);
        is_unseen
    })
}

fn creates(call: &ToolCall) -> bool {
    call.edits().iter().all(|edit| edit.operation == Operation::Create)
}
