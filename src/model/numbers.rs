//! Formats numbers for people.

/// A count with its noun: "1 file", "2,048 files".
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", with_commas(count), if count == 1 { "" } else { "s" })
}

/// A number with thousands separators: "2,048".
pub(crate) fn with_commas(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", with_commas(number / 1000), number % 1000),
    }
}
