//! Keeps inline media out of rows. The original still has it.

use std::fmt::Write;

use super::{Digest, Json};

const MARKER: &str = ";base64,";

/// The shortest payload to replace. A shorter one is more likely to be example code than media.
const MIN_PAYLOAD: usize = 256;

/// Replaces the payload of each `data:…;base64,` URL with its size and a hash.
pub(crate) fn without_base64(text: String) -> String {
    if text.len() < MIN_PAYLOAD || !text.contains(MARKER) {
        return text;
    }
    let mut kept = String::new();
    let mut rest = text.as_str();
    while let Some(mark) = rest.find(MARKER) {
        let (before, after) = rest.split_at(mark + MARKER.len());
        let length = after.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte)).count();
        let (payload, after) = after.split_at(length);
        kept.push_str(before);
        if length < MIN_PAYLOAD {
            kept.push_str(payload);
        } else {
            let _ = write!(kept, "[{} bytes, {:08x}]", length / 4 * 3, Digest::of(payload).0 >> 32);
        }
        rest = after;
    }
    kept + rest
}

/// Applies [`without_base64`] to every string value.
pub(crate) fn json_without_base64(json: Json) -> Json {
    if json.text().contains(MARKER) { json.map_strings(without_base64) } else { json }
}
