//! Finds secrets of which a part may be missing: private keys, and whatever a clipped result cut in two.

use std::ops::Range;

use super::MASK;
use super::values::is_mixed;

/// The most bytes between two lines of a private key. Line numbers or file names may separate them.
const MAX_KEY_LINE_GAP: usize = 128;
const MIN_KEY_LINE: usize = 32;

/// The body of a private key, given its first or its last line.
pub(super) fn private_key(text: &str, floor: usize, line: Range<usize>) -> Vec<Range<usize>> {
    let is_first = text[line.clone()].starts_with("BEGIN");
    Vec::from_iter(if is_first { key_after(text, line.end) } else { key_before(text, floor..line.start) })
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(byte)
}

/// How many of these bytes the lines of a private key span. The bytes may be in reverse order.
fn key_lines_length<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    let (mut length, mut run) = (0, 0);
    for (index, byte) in bytes.enumerate() {
        run = if is_base64(byte) { run + 1 } else { 0 };
        if run >= MIN_KEY_LINE {
            length = index + 1;
        } else if index > length + MAX_KEY_LINE_GAP + MIN_KEY_LINE {
            break;
        }
    }
    length
}

/// The body of a private key, whether or not its last line is there.
fn key_after(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = &text[start..];
    let (body, after) = rest.split_at(rest.find("-----").unwrap_or(rest.len()));
    let length = key_lines_length(body.as_bytes().iter());
    let is_closed = after.starts_with("-----END") && body.len() <= length + MAX_KEY_LINE_GAP;
    (length > 0).then(|| start..start + if is_closed { body.len() } else { length })
}

/// The body of a private key whose first line is missing.
fn key_before(text: &str, before: Range<usize>) -> Option<Range<usize>> {
    let bytes = &text.as_bytes()[before.clone()];
    let start = bytes.len() - key_lines_length(bytes.iter().rev());
    // The letter of an escape such as `\n` belongs with its backslash.
    let escaped = usize::from(start < bytes.len() && bytes[..start].ends_with(b"\\"));
    Some(before.start + start + escaped..before.end)
}

/// The possible halves of a secret on each side of the marker that replaces a clipped result's middle.
pub(super) fn halves_around_cut(text: &str, floor: usize, cut: Range<usize>) -> Vec<Range<usize>> {
    let ends_word = |character: char| !character.is_ascii_graphic() || "\"'`,;".contains(character);
    let before = text[floor..cut.start].rsplit(ends_word).next().unwrap_or_default();
    let after = text[cut.end..].split(ends_word).next().unwrap_or_default();
    let is_half = |word: &&str| is_mixed(word) && !word.contains(MASK);

    let in_url = before.split_once("://").and_then(|(_, rest)| rest.split_once(':'));
    let head = in_url.map(|(_, password)| password).filter(|rest| !rest.contains(['/', '@', '[']));
    let head = head.or(before.rsplit(['=', ':']).next().filter(is_half));
    let tail = after.split_once('@').map(|(password, _)| password);
    let tail = tail.filter(|rest| !rest.contains(['/', '['])).or(Some(after).filter(is_half));
    [head.map(|head| cut.start - head.len()..cut.start), tail.map(|tail| cut.end..cut.end + tail.len())]
        .into_iter()
        .flatten()
        .collect()
}
