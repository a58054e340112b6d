//! How times and paths are written in JSON. A time looks like `2026-01-05T10:00:00.000Z`.

use jiff::Timestamp;
use serde::Serializer;

/// For `#[serde(serialize_with)]`, on a time or an optional one.
pub(crate) fn serialize_time<S: Serializer>(
    at: &(impl Copy + Into<Option<Timestamp>>),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match (*at).into() {
        Some(at) => serializer.collect_str(&format_args!("{at:.3}")),
        None => serializer.serialize_none(),
    }
}

/// For `#[serde(serialize_with)]`. Writes a path lossily, because serde rejects one that is not UTF-8.
pub(crate) fn serialize_path<S: Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
