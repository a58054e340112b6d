//! Keeps inline media out of rows. The original still has it.

use std::fmt::{self, Write};
use std::num::ParseIntError;
use std::ops::Range;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

use super::{Digest, Json, strings_in};

const MARKER: &str = ";base64,";

/// The shortest payload to replace. A shorter one is more likely to be example code than media.
const MIN_PAYLOAD: usize = 256;

/// What a row has in place of a picture: `[image/png, 5120 bytes, 1f0c93ab]`, or the same within a `data:` URL.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:\[image/[a-z]+, |data:image/[a-z]+;base64,\[)[0-9]+ bytes, ([0-9a-f]{8})\]")
        .expect("the pattern is valid")
});

/// The hash by which a placeholder names its media.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct MediaId(u32);

impl MediaId {
    pub fn of(base64: &str) -> Self {
        Self((Digest::of(base64).0 >> 32) as u32)
    }
}

impl fmt::Display for MediaId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

impl FromStr for MediaId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        u32::from_str_radix(text, 16).map(Self)
    }
}

/// The placeholders of pictures in a text.
pub(crate) fn pictures_in(text: &str) -> impl Iterator<Item = (Range<usize>, MediaId)> {
    PLACEHOLDER.captures_iter(text).filter_map(|found| Some((found.get(0)?.range(), found[1].parse().ok()?)))
}

/// The base64 text of the media with this id, in the JSON that it was read from.
pub(crate) fn media_in(json: &str, id: MediaId) -> Option<String> {
    strings_in(json).find_map(|text| {
        let in_urls = text.split(MARKER).skip(1).map(|after| &after[..payload_length(after)]);
        [&*text].into_iter().chain(in_urls).find(|payload| MediaId::of(payload) == id).map(str::to_owned)
    })
}

fn payload_length(text: &str) -> usize {
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte)).count()
}

/// Replaces the payload of each `data:…;base64,` URL with its size and a hash.
pub(crate) fn without_base64(text: String) -> String {
    if text.len() < MIN_PAYLOAD || !text.contains(MARKER) {
        return text;
    }
    let mut kept = String::new();
    let mut rest = text.as_str();
    while let Some(mark) = rest.find(MARKER) {
        let (before, after) = rest.split_at(mark + MARKER.len());
        let length = payload_length(after);
        let (payload, after) = after.split_at(length);
        kept.push_str(before);
        if length < MIN_PAYLOAD {
            kept.push_str(payload);
        } else {
            let _ = write!(kept, "[{} bytes, {}]", length / 4 * 3, MediaId::of(payload));
        }
        rest = after;
    }
    kept + rest
}

/// Applies [`without_base64`] to every string value.
pub(crate) fn json_without_base64(json: Json) -> Json {
    if json.text().contains(MARKER) { json.map_strings(without_base64) } else { json }
}
