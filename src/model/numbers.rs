//! Formats numbers for people.

/// A count with its noun: "1 file", "2,048 files".
pub(crate) fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = with_commas(count);
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// A number with thousands separators: "2,048". It takes a length as well as a stored count.
pub(crate) fn with_commas(number: impl TryInto<u64>) -> String {
    match number.try_into().unwrap_or(0) {
        number @ ..1000 => number.to_string(),
        number => format!("{},{:03}", with_commas(number / 1000), number % 1000),
    }
}
