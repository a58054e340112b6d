//! Keeps inline media out of rows. The original still has it.

use std::fmt::Write;

use super::Digest;

const MARK: &str = ";base64,";

/// Shorter runs are more likely to be source code about data URLs than media.
const SHORTEST: usize = 256;

/// Replaces the payload of each `data:…;base64,` URL with its size and a hash.
pub(crate) fn without_base64(text: String) -> String {
    if text.len() < SHORTEST || !text.contains(MARK) {
        return text;
    }
    let mut kept = String::new();
    let mut rest = text.as_str();
    while let Some(mark) = rest.find(MARK) {
        let (before, after) = rest.split_at(mark + MARK.len());
        let length = after.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte)).count();
        let (payload, after) = after.split_at(length);
        kept.push_str(before);
        if length < SHORTEST {
            kept.push_str(payload);
        } else {
            let _ = write!(kept, "[{} bytes, {:08x}]", length / 4 * 3, Digest::of(payload).0 >> 32);
        }
        rest = after;
    }
    kept + rest
}
