//! Finds keys that have neither a known prefix nor a name: runs of random letters in both cases.
//!
//! Hexadecimal and single-case runs are left alone, because hashes and ids look the same.

use std::ops::Range;

use super::values::is_random;

/// A shorter run cannot be told from a name, and a longer one is a file in base64.
const LENGTHS: Range<usize> = 24..200;

/// How far before a run its label is looked for.
const MAX_LABEL_DISTANCE: usize = 160;

/// Prefixes of the ids that agents and model APIs issue, and of hashes, public keys and temporary files.
const HARMLESS_PREFIXES: [&str; 21] = [
    "toolu_",
    "srvtoolu_",
    "tooluse_",
    "call_",
    "msg_",
    "req_",
    "resp_",
    "chatcmpl-",
    "ses_",
    "session_",
    "prt_",
    "sha1-",
    "sha256-",
    "sha384-",
    "sha512-",
    "AAAAB3Nza",
    "AAAAC3Nza",
    "AAAAE2Vj",
    "/tmp/",
    "/var/folders/",
    "pk_live_",
];

/// Endings of the word before a value that is not a secret. `h1` labels the hashes in `go.sum`.
const HARMLESS_LABELS: [&str; 15] = [
    "h1",
    "hash",
    "sha1",
    "sha256",
    "sha512",
    "sum",
    "digest",
    "integrity",
    "etag",
    "fingerprint",
    "cursor",
    "nonce",
    "base64",
    "publickey",
    "public_key",
];

/// The keys within a part of the text.
pub(super) fn find(text: &str, within: Range<usize>) -> Vec<Range<usize>> {
    let mut keys = Vec::new();
    for run in runs(text, within) {
        if !LENGTHS.contains(&run.len()) {
            continue;
        }
        // The letter of an escape such as `\n` belongs with its backslash.
        let before = &text[..run.start];
        let run = run.start + usize::from(before.ends_with('\\'))..run.end;
        if is_key(&text[run.clone()]) && !is_labelled_harmless(before) {
            let padding = text[run.end..].bytes().take(2).take_while(|byte| *byte == b'=').count();
            keys.push(run.start..run.end + padding);
        }
    }
    keys
}

/// The runs of characters that base64 uses, in either of its alphabets.
fn runs(text: &str, within: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut next = within.start;
    text.as_bytes()[within]
        .split(|byte| !matches!(byte, b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'+' | b'/' | b'_' | b'-'))
        .map(move |run| {
            let start = next;
            next += run.len() + 1;
            start..start + run.len()
        })
}

fn is_key(run: &str) -> bool {
    let changes_case = |pair: &&[u8]| {
        pair.iter().all(u8::is_ascii_alphabetic) && pair[0].is_ascii_lowercase() != pair[1].is_ascii_lowercase()
    };
    run.as_bytes().windows(2).filter(changes_case).count() * 8 >= run.len()
        && is_random(run)
        && !HARMLESS_PREFIXES.iter().any(|prefix| run.contains(prefix))
}

/// Whether the text ends where an id, a hash or a part of a link's path follows.
fn is_labelled_harmless(before: &str) -> bool {
    let before = &before[before.floor_char_boundary(before.len().saturating_sub(MAX_LABEL_DISTANCE))..];
    let word = before.rsplit(|it: char| it.is_whitespace() || "\"'(".contains(it)).next().unwrap_or_default();
    let is_in_link = word.contains("://") && !word.contains('?') && !word.contains("hook");
    is_in_link || is_harmless_name(before.trim_end_matches([' ', ':', '=', ',', '"', '\'', '\\', '`']))
}

/// Whether a name says that its value is an id or a hash.
pub(super) fn is_harmless_name(name: &str) -> bool {
    let singular = name.strip_suffix('s').unwrap_or(name);
    let is_id = singular.strip_suffix("id").is_some_and(|rest| !rest.ends_with(|it: char| it.is_ascii_alphabetic()));
    let name = singular.to_ascii_lowercase();
    is_id || singular.ends_with("Id") || singular.ends_with("ID") || HARMLESS_LABELS.iter().any(|it| name.ends_with(it))
}
