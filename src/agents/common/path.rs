//! Helpers for matching paths.

use std::path::Path;

use crate::model::Digest;

/// The components of a path, for slice patterns. A component that is not UTF-8 becomes empty.
pub(crate) fn components(path: &Path) -> Vec<&str> {
    path.iter().map(|name| name.to_str().unwrap_or_default()).collect()
}

/// Whether `folder` matches consecutive components of `layout`, in which `*` matches any name. The
/// match may start anywhere, since the root may be any folder in the layout.
pub(crate) fn matches_layout(folder: &Path, layout: &[&str]) -> bool {
    let names = components(folder);
    names.is_empty()
        || layout
            .windows(names.len())
            .any(|window| window.iter().zip(&names).all(|(pattern, name)| *pattern == "*" || pattern == name))
}

pub(crate) fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

/// A hash as agents write it in names and ids.
pub(crate) fn hex(hash: &[u8]) -> String {
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Whether an id from a transcript is safe to use as a file name.
pub(crate) fn is_plain_name(text: &str) -> bool {
    (1..=128).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

/// The name of a session's export. An id that is not safe as a file name is replaced by its hash.
pub(crate) fn export_name(id: &str, extension: &str) -> String {
    if is_plain_name(id) { format!("{id}{extension}") } else { format!("{:016x}{extension}", Digest::of(id).0) }
}
