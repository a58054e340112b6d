//! Paths as text to match on.

use std::path::Path;

/// The names along a path, for slice patterns. One that is not UTF-8 is empty.
pub(crate) fn components(path: &Path) -> Vec<&str> {
    path.iter().map(|name| name.to_str().unwrap_or_default()).collect()
}

/// Whether `folder` is a stretch of `way`, in which `*` stands for any name. The stretch may begin
/// anywhere, since a root may be any folder along the way.
pub(crate) fn lies_along(folder: &Path, way: &[&str]) -> bool {
    let names = components(folder);
    names.is_empty()
        || way
            .windows(names.len())
            .any(|stretch| stretch.iter().zip(&names).all(|(step, name)| *step == "*" || step == name))
}

pub(crate) fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

/// Whether an id from a transcript can serve as a file's name.
pub(crate) fn is_plain_name(text: &str) -> bool {
    (1..=128).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}
