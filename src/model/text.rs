//! Makes untrusted text safe to print, and formats sizes, counts and times.

use std::borrow::{Borrow, Cow};
use std::ops::Range;
use std::sync::LazyLock;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::CallStatus;

/// Shows control characters as symbols, except line ends and tabs.
pub fn clean(text: &str) -> Cow<'_, str> {
    if text.contains("\r\n") {
        return replace_controls(&text.replace("\r\n", "\n"), &['\n', '\t']).into_owned().into();
    }
    replace_controls(text, &['\n', '\t'])
}

/// Shows all control characters as symbols.
pub fn clean_line(text: &str) -> Cow<'_, str> {
    replace_controls(text, &[])
}

/// The places of a terminal's control sequences, such as those that set colours.
pub fn escapes_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("\x1b[").filter_map(|(start, _)| {
        let length = text[start + 2..].find(|it: char| !it.is_ascii_digit() && !matches!(it, ';' | ':' | '?'))?;
        let end = start + 2 + length;
        text.as_bytes()[end].is_ascii_alphabetic().then_some(start..end + 1)
    })
}

pub fn without_escapes(text: &str) -> String {
    let (mut plain, mut copied) = (String::new(), 0);
    for escape in escapes_in(text) {
        plain += &text[copied..escape.start];
        copied = escape.end;
    }
    plain + &text[copied..]
}

fn replace_controls<'a>(text: &'a str, allowed: &[char]) -> Cow<'a, str> {
    // Bidirectional overrides count as controls, because they can make one command look like another.
    let is_control = |character: char| {
        (character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'))
            && !allowed.contains(&character)
    };
    if !text.contains(is_control) {
        return text.into();
    }
    let symbol = |character: char| {
        char::from_u32(0x2400 + u32::from(character)).filter(|_| character < ' ').unwrap_or(char::REPLACEMENT_CHARACTER)
    };
    text.chars().map(|character| if is_control(character) { symbol(character) } else { character }).collect()
}

/// The start of a text, cleaned, on one line of at most `width` columns.
pub fn one_line(text: &str, width: usize) -> String {
    let start = &text[..text.floor_char_boundary(width.saturating_mul(32))];
    clip(&clean_line(&start.split_whitespace().collect::<Vec<_>>().join(" ")), width).into_owned()
}

/// Like [`one_line`], for Markdown. It leaves out the marks of headings, bold text and fences, and a heading of one word.
pub fn prose_line(markdown: &str, width: usize) -> String {
    let start = &markdown[..markdown.floor_char_boundary(width.saturating_mul(32))];
    let lines =
        start.lines().map(str::trim).filter(|line| !line.starts_with("```") && *line != "---").filter_map(|line| {
            match line.trim_start_matches('#').strip_prefix(' ').filter(|_| line.starts_with('#')) {
                Some(heading) => heading.contains(' ').then(|| format!("{}:", heading.trim_end_matches(':'))),
                None => Some(line.to_owned()),
            }
        });
    // A glob such as `src/**/*.rs` keeps its stars.
    let unbolded =
        lines.map(|line| if line.contains("**/") || line.contains("/**") { line } else { line.replace("**", "") });
    one_line(&unbolded.map(|line| without_file_links(&line)).collect::<Vec<_>>().join(" "), width)
}

/// Leaves only the label of a link such as `[cart.rs](/work/shop/src/cart.rs:12)`.
fn without_file_links(line: &str) -> String {
    let mut parts = line.split('[');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |kept, part| {
        match part.split_once("](/").and_then(|(label, rest)| Some((label, rest.split_once(')')?.1))) {
            Some((label, rest)) => kept + label + rest,
            None => kept + "[" + part,
        }
    })
}

/// Cuts a cleaned line to `width` columns. A line that was cut ends in an ellipsis.
pub fn clip(line: &str, width: usize) -> Cow<'_, str> {
    if line.width() <= width {
        return line.into();
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < width
    };
    line.chars().take_while(fits).chain(['…']).collect()
}

/// The parts that are present, with `separator` between them.
pub fn joined<S: Borrow<str>>(parts: impl IntoIterator<Item = Option<S>>, separator: &str) -> String {
    Vec::from_iter(parts.into_iter().flatten()).join(separator)
}

/// The suffix for a call that did not succeed, such as " (exit 2)".
pub fn outcome(status: CallStatus, exit_code: Option<i64>) -> String {
    match (status, exit_code) {
        (CallStatus::Ok | CallStatus::Unknown, _) => String::new(),
        (CallStatus::Error, Some(code)) => format!(" (exit {code})"),
        (status, _) => format!(" ({status})"),
    }
}

pub fn bytes(count: u64) -> String {
    bytesize::ByteSize(count).display().si().to_string()
}

/// An abbreviated count: "950", "12.3k", "4.5M".
pub fn short_count(count: u64) -> String {
    let units = [(1e9, "B"), (1e6, "M"), (1e3, "k")];
    match units.into_iter().find(|&(unit, _)| count >= 1000 && count as f64 >= unit * 0.99995) {
        Some((unit, suffix)) => format!("{:.1}{suffix}", count as f64 / unit),
        None => count.to_string(),
    }
}

/// An amount to the cent: "$1,204.50", "<$0.01".
pub fn dollars(amount: f64) -> String {
    match (amount * 100.0).round() as u64 {
        0 if amount > 0.0 => "<$0.01".to_owned(),
        cents => format!("${}.{:02}", super::with_commas(cents / 100), cents % 100),
    }
}

/// A duration in its two largest units: "0.4s", "12s", "3m 20s", "2d 5h".
pub fn duration(span: SignedDuration) -> String {
    match span.as_secs() {
        ..10 => format!("{:.1}s", span.as_secs_f64().max(0.0)),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 if seconds % 60 == 0 => format!("{}m", seconds / 60),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ 3600..86400 => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d {}h", seconds / 86400, seconds % 86400 / 3600),
    }
}

pub fn ago(at: Timestamp) -> String {
    format!("{} ago", duration(Timestamp::now().duration_since(at)))
}

/// A time in the local zone, to the minute.
pub fn local_time(at: Timestamp) -> String {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);
    ZONE.to_datetime(at).strftime("%Y-%m-%d %H:%M").to_string()
}
