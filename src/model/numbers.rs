//! Numbers as people read them.

use indicatif::HumanCount;

/// "1 file", "2,048 files".
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}
