//! Overwrites given secrets in bytes, knowing only their hashes.
//!
//! The length never changes, so every offset into a file stays valid, and neither does JSON's syntax.

use std::io::{self, Read};
use std::sync::Arc;

pub(crate) type Salt = [u8; 32];

/// How far back an escape such as `\u00e9` can start.
const ESCAPE_BYTES: usize = 6;
const READ_BYTES: u64 = 256 << 10;

/// Recognises one spelling of one secret.
#[derive(Clone, PartialEq)]
pub(crate) struct ScrubRule {
    pub salt: Salt,
    pub length: usize,
    /// 24 bits of a rolling hash, which rule out nearly every position cheaply.
    pub filter: u32,
    /// The BLAKE3 hash, keyed by the salt.
    pub hash: [u8; 32],
}

impl ScrubRule {
    pub fn new(spelling: &[u8], salt: Salt) -> Self {
        let filter = filter_of(roll(spelling, base_of(&salt)));
        Self { salt, length: spelling.len(), filter, hash: blake3::keyed_hash(&salt, spelling).into() }
    }
}

/// Applies rules in order. Clones are cheap.
#[derive(Clone, Default)]
pub(crate) struct Scrubber(Arc<[ScrubRule]>);

impl Scrubber {
    pub fn new(rules: Vec<ScrubRule>) -> Self {
        Self(rules.into())
    }

    pub fn rules(&self) -> &[ScrubRule] {
        &self.0
    }

    /// Returns how many secrets it found that end within `bytes[counted]`.
    fn apply_counting(&self, bytes: &mut [u8], counted: std::ops::Range<usize>) -> u64 {
        let mut count = 0;
        for rules in self.groups() {
            let length = rules[0].length;
            for start in find(rules, bytes) {
                count += u64::from(counted.contains(&(start + length - 1)));
                overwrite(bytes, start, start + length);
            }
        }
        count
    }

    /// Returns how many secrets it found.
    pub fn apply(&self, bytes: &mut [u8]) -> u64 {
        self.apply_counting(bytes, 0..usize::MAX)
    }

    /// The scrubbed text, or `None` if it has no secret.
    pub fn text(&self, text: &str) -> Option<String> {
        let mut bytes = text.as_bytes().to_vec();
        (self.apply(&mut bytes) > 0).then(|| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// How many bytes on each side can decide whether a byte is overwritten.
    pub fn margin(&self) -> usize {
        self.groups().map(|rules| rules[0].length + ESCAPE_BYTES).sum()
    }

    pub fn reader<R: Read>(&self, source: R) -> Scrubbed<R> {
        Scrubbed { scrubber: self.clone(), source, raw: Vec::new(), sent: 0, ready: io::Cursor::default(), count: 0 }
    }

    /// Rules with one salt and length share a pass over the bytes.
    fn groups(&self) -> impl Iterator<Item = &[ScrubRule]> {
        self.0.chunk_by(|one, next| (one.salt, one.length) == (next.salt, next.length))
    }
}

/// A stream with its secrets overwritten.
pub(crate) struct Scrubbed<R> {
    scrubber: Scrubber,
    source: R,
    /// Unscrubbed bytes. The first `sent` of them have been passed on, and are kept as context.
    raw: Vec<u8>,
    sent: usize,
    ready: io::Cursor<Vec<u8>>,
    /// How many secrets it has found so far.
    pub count: u64,
}

impl<R: Read> Read for Scrubbed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.position() == self.ready.get_ref().len() as u64 {
            let margin = self.scrubber.margin();
            let wanted = READ_BYTES + margin as u64;
            let is_last = (self.source.by_ref().take(wanted).read_to_end(&mut self.raw)? as u64) < wanted;
            let end = self.raw.len() - if is_last { 0 } else { margin };
            let mut clean = self.raw.clone();
            self.count += self.scrubber.apply_counting(&mut clean, self.sent..end);
            self.ready = io::Cursor::new(clean[self.sent..end].to_vec());
            self.raw.drain(..end.saturating_sub(margin));
            self.sent = end.min(margin);
        }
        self.ready.read(buffer)
    }
}

/// The starts of the windows that match any of `rules`, by Rabin and Karp's rolling hash.
fn find(rules: &[ScrubRule], bytes: &[u8]) -> Vec<usize> {
    let ScrubRule { salt, length, .. } = rules[0];
    let Some(first) = bytes.get(..length) else { return Vec::new() };
    let base = base_of(&salt);
    let (mut rolling, oldest_weight) = (roll(first, base), base.wrapping_pow(length as u32));
    let mut starts = Vec::new();
    for (start, window) in bytes.windows(length).enumerate() {
        let filter = filter_of(rolling);
        if rules.iter().any(|rule| rule.filter == filter && blake3::keyed_hash(&salt, window) == rule.hash) {
            starts.push(start);
        }
        let (oldest, next) = (u64::from(window[0]), bytes.get(start + length).map_or(0, |&next| u64::from(next)));
        rolling = rolling.wrapping_sub(oldest.wrapping_mul(oldest_weight)).wrapping_add(next).wrapping_mul(base);
    }
    starts
}

fn base_of(salt: &Salt) -> u64 {
    salt.iter().take(8).fold(0, |base, &byte| base << 8 | u64::from(byte)) | 1
}

fn roll(bytes: &[u8], base: u64) -> u64 {
    bytes.iter().fold(0, |hash: u64, &byte| hash.wrapping_add(byte.into()).wrapping_mul(base))
}

fn filter_of(rolling: u64) -> u32 {
    (rolling >> 40) as u32
}

/// Fills a range with `*`, but for quotes, escapes and control characters. Digits alone may be a JSON number,
/// so they become nines.
fn overwrite(bytes: &mut [u8], start: usize, end: usize) {
    let filler = if bytes[start..end].iter().all(u8::is_ascii_digit) { b'9' } else { b'*' };
    let mut at = start.saturating_sub(ESCAPE_BYTES - 1);
    while at < end {
        at += match bytes[at..] {
            [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => {
                if start <= at && at + ESCAPE_BYTES <= end {
                    bytes[at..][..ESCAPE_BYTES].copy_from_slice(br"\u002a");
                }
                ESCAPE_BYTES
            }
            [b'\\', b'"' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\' | b'"' | ..b' ', ..] => 1,
            _ => {
                if start <= at {
                    bytes[at] = filler;
                }
                1
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrubber(secrets: &[&str]) -> Scrubber {
        Scrubber::new(secrets.iter().map(|secret| ScrubRule::new(secret.as_bytes(), [7; 32])).collect())
    }

    #[test]
    fn json_stays_valid() {
        for (secret, json, expected) in [
            ("hunter22", r#"{"a":"hunter22hunter22"}"#, r#"{"a":"****************"}"#),
            ("nsecret", r#"{"a":"x\nsecret"}"#, r#"{"a":"x\n******"}"#),
            (r#"ab\"c\\d"#, r#"["ab\"c\\d"]"#, r#"["**\"*\\*"]"#),
            (r"caf\u00e9s", r#"["caf\u00e9s"]"#, r#"["***\u002a*"]"#),
            ("e9secret", r#"["\u00e9secret"]"#, r#"["\u00e9******"]"#),
            ("410275", r#"{"pin":410275}"#, r#"{"pin":999999}"#),
        ] {
            assert_eq!(scrubber(&[secret]).text(json).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_stream_equals_the_whole_wherever_its_reads_end() {
        let scrubber = scrubber(&["first-secret", "other-secret", "a longer secret"]);
        for shift in (0..60).step_by(5) {
            let mut bytes = vec![b'.'; READ_BYTES as usize - shift];
            bytes.extend(b"first-secret a longer secret other-secret".repeat(2));
            let (mut reader, mut streamed) = (scrubber.reader(io::Cursor::new(bytes.clone())), Vec::new());
            reader.read_to_end(&mut streamed).unwrap();
            assert_eq!((reader.count, scrubber.apply(&mut bytes)), (6, 6));
            assert!(streamed == bytes, "shift {shift}");
        }
    }
}
